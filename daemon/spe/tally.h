/* Sums records by place, task and kind of operation, and turns the sums into a named profile. */
#pragma once

#include "bpf/record.h"
#include "daemon/spe/decoder.h"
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

/* A pid or a tid is -1 if unknown. */
struct spe_task {
	int32_t pid, tid;
	char comm[COMM_SIZE], thread[COMM_SIZE];
};

/* Starts as zeros. */
struct spe_tally {
	struct intern sites; /* see sites.h */
	struct intern tasks;
	struct intern keys;
	ARRAY(struct spe_key_sums) sums; /* for each key */
	uint64_t operations;
	uint64_t unplaced; /* those in no known mapping */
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

/* @task is an id in tally->tasks. */
void spe_tally_add(struct spe_tally *tally, struct frame site, uint32_t task,
		   const struct spe_record *record);

/* Also appends the sums of each function to @functions. */
struct profile *spe_tally_profile(const struct spe_tally *tally,
				  const struct symbolize_options *naming,
				  struct spe_function_list *functions);
