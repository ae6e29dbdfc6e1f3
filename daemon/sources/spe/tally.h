/* Sums records by place, task and kind of operation, and turns the sums into a named profile. */
#pragma once

#include "bpf/abi.h"
#include "daemon/sources/spe/decoder.h"
#include "daemon/symbols/symbolize.h"

enum spe_sum {
	SUM_OPERATIONS,
	SUM_TOTAL_LATENCY,
	SUM_ISSUE_LATENCY,
	SUM_L1_MISSES,
	SUM_LLC_MISSES,
	SUM_TLB_MISSES,
	SUM_MISPREDICTED,
	SUM_MISALIGNED,
	SUM_SVE_OPERATIONS,
	SUM_PARTIAL_PREDICATES,
	SUM_EMPTY_PREDICATES,
	/* Not a sample type: SVE operations with either. One operation may have both events. */
	SUM_IDLE_LANES,
	SUM_COUNT,
};

struct spe_sums {
	int64_t of[SUM_COUNT];
};

/* The sums that every record adds to, apart from the rest so that they stay in the caches. */
struct spe_totals {
	int64_t operations, total_latency, issue_latency;
};

/* What is summed of a record. */
struct spe_outcome {
	uint32_t events;
	uint16_t total_latency, issue_latency;
};

/* A pid or a tid is -1 if unknown. */
struct spe_task {
	int32_t pid, tid;
	char comm[COMM_SIZE], thread[COMM_SIZE];
};

/* What is not known of a record. These are bits above those of spe_operation_key(). */
enum {
	SPE_UNTIMED = 1 << 16,	    /* only its place in the file tells when it was taken */
	SPE_TASK_GUESSED = 1 << 17, /* and tasks switched, and it has no context */
	SPE_UNVERIFIED = 1 << 18,   /* its binary has no recorded build id */
	SPE_DOUBTS = SPE_UNTIMED | SPE_TASK_GUESSED | SPE_UNVERIFIED,
};

/* Starts as zeros. */
struct spe_tally {
	struct intern sites; /* see sites.h */
	struct intern tasks;
	struct intern keys;
	ARRAY(struct spe_totals) totals; /* for each key */
	ARRAY(struct spe_sums) sums;	 /* likewise, of events */
	/* Pids under which an address has held different code. Only for these does time matter. */
	struct intern changed_pids;
	uint64_t operations;
	bool has_kernel_sites;
};

struct spe_function_sums {
	string_id name;
	struct spe_sums sums;
};

struct spe_function_list {
	struct spe_function_sums *items;
	size_t count, capacity;
};

void spe_tally_deinit(struct spe_tally *tally);

/* A record's operation packet, or the lack of one, as a number. */
static inline uint32_t spe_operation_key(const struct spe_record *record)
{
	if (!spe_record_has(record, SPE_OPERATION))
		return 4 << 8;
	return record->operation_class << 8 | record->operation;
}

static inline struct spe_outcome spe_outcome(const struct spe_record *record)
{
	const uint16_t *counters = record->counters;

	return (struct spe_outcome){
		spe_record_has(record, SPE_EVENTS) ? record->events : 0,
		spe_record_has_counter(record, SPE_TOTAL_LATENCY) ? counters[SPE_TOTAL_LATENCY] : 0,
		spe_record_has_counter(record, SPE_ISSUE_LATENCY) ? counters[SPE_ISSUE_LATENCY] : 0,
	};
}

/* The id of the sums for these three. @task is an id in tally->tasks. @operation may have
 * SPE_DOUBTS. */
uint32_t spe_tally_find(struct spe_tally *tally, struct frame site, uint32_t task,
			uint32_t operation);

void spe_sums_add_events(struct spe_sums *sums, uint64_t events);

/* Inline, as it runs for every record. The caller adds to tally->operations. */
static inline void spe_tally_add(struct spe_tally *tally, uint32_t id, struct spe_outcome outcome)
{
	const uint64_t counted_events =
		1 << SPE_EVENT_L1D_REFILL | 1 << SPE_EVENT_LLC_MISS | 1 << SPE_EVENT_TLB_WALK |
		1 << SPE_EVENT_MISPREDICTED | 1 << SPE_EVENT_MISALIGNED |
		1 << SPE_EVENT_PARTIAL_PREDICATE | 1 << SPE_EVENT_EMPTY_PREDICATE;
	struct spe_totals *totals = &tally->totals.items[id];

	totals->operations++;
	totals->total_latency += outcome.total_latency;
	totals->issue_latency += outcome.issue_latency;
	if (outcome.events & counted_events)
		spe_sums_add_events(&tally->sums.items[id], outcome.events);
}

/* How many operations lie in no known mapping. */
uint64_t spe_tally_count_unplaced(const struct spe_tally *tally);

/* How many have that value of the label `uncertain`. */
uint64_t spe_tally_count_uncertain(const struct spe_tally *tally, const char *value);

/* Also appends the sums of each function to @functions. */
struct profile *spe_tally_profile(const struct spe_tally *tally,
				  const struct symbolize_options *naming,
				  struct spe_function_list *functions);
