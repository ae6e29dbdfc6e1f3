/*
 * Turns SPE records into samples. This is the part of a struct source that the two SPE sources
 * share: replay.h reads a file, and capture.h reads the hardware.
 *
 * A sample has one frame, the sampled instruction, and no stack. It stands for a number of equal
 * records, which may come from any CPU, so it has no time and no CPU of its own.
 */
#pragma once

#include "daemon/process/process_table.h"
#include "daemon/sources/perf_data/threads.h"
#include "daemon/sources/source.h"
#include "daemon/sources/spe/record.h"
#include "daemon/sources/spe/record_cache.h"

#define SPE_BATCH_SIZE 64
#define SPE_LABEL_CACHE_BITS 6

/* The sample types, in the order of a sample's values. */
enum spe_value {
	SPE_VALUE_OPERATIONS,
	SPE_VALUE_TOTAL_LATENCY,
	SPE_VALUE_ISSUE_LATENCY,
	SPE_VALUE_L1_MISSES,
	SPE_VALUE_LLC_MISSES,
	SPE_VALUE_TLB_MISSES,
	SPE_VALUE_MISPREDICTED,
	SPE_VALUE_MISALIGNED,
	SPE_VALUE_SVE_OPERATIONS,
	SPE_VALUE_PARTIAL_PREDICATES,
	SPE_VALUE_EMPTY_PREDICATES,
	/*
	 * SVE operations with a partial or an empty predicate. One operation may have both events,
	 * so this is not the sum of the two. Only the summary uses it; the profile leaves it out.
	 */
	SPE_VALUE_IDLE_LANES,
	SPE_VALUE_COUNT,
};

/* What is not known about a record. These bits lie above those of its operation packet. */
enum spe_uncertainty {
	SPE_UNTIMED = 1 << 11,	    /* only its place in the file shows when it was taken */
	SPE_TASK_GUESSED = 1 << 12, /* it is untimed, and only a switch record names its thread */
};

/* The parts of a record that go into a sample. */
struct batched_record {
	struct record_key key;
	uint32_t events;
	uint16_t total_latency, issue_latency;
	uint64_t time;
};

struct packed_labels {
	uint32_t key;
	bool is_sve;
	struct bytes buffer; /* empty if this entry is unused */
};

struct spe_source {
	struct source source;

	/* The source that embeds this struct sets these fields. */
	struct process_table *processes;
	struct sample_consumer *consumer; /* during a drain */
	/* If set, only the records of these threads count. */
	bool (*is_target)(struct spe_source *spe, pid_t pid, pid_t tid);
	bool needs_build_ids; /* a file without a recorded build id may not be the one that ran */

	/* What the samples so far have held. */
	uint64_t operations;
	uint64_t unmapped_operations;
	bool has_kernel_frames;

	struct thread_table threads;
	struct record_cache cache;
	struct packed_labels labels[1 << SPE_LABEL_CACHE_BITS]; /* a direct-mapped cache */
	/* The last thread that was looked up, and the last region of code in it. */
	struct {
		bool is_valid, is_target;
		struct sample_task task;
		struct code_region region;
	} last;
	/*
	 * The cache of a large program does not fit in the CPU's caches. So records wait in a batch
	 * while their entries are prefetched.
	 */
	struct batched_record batch[SPE_BATCH_SIZE];
	size_t batch_count;
};

/* @spe must be all zeros, and must not move afterwards. */
void spe_source_init(struct spe_source *spe, const struct source_ops *ops);
void spe_source_deinit(struct spe_source *spe);

/* Moves the batch into the cache. Only spe_source_add() needs to call it. */
void spe_source_run_batch(struct spe_source *spe);

/* Adds a record that has a PC. It is inline because it runs for every record. */
static inline void spe_source_add(struct spe_source *spe, const struct spe_record *record,
				  pid_t tid, uint64_t time, enum spe_uncertainty uncertainty)
{
	struct batched_record *item = &spe->batch[spe->batch_count++];

	*item = (struct batched_record){
		.key = { spe_code_address(record->addresses[SPE_PC]), tid,
			 spe_record_operation(record) | uncertainty },
		.events = spe_record_has(record, SPE_EVENTS) ? record->events : 0,
		.total_latency = spe_record_counter(record, SPE_TOTAL_LATENCY),
		.issue_latency = spe_record_counter(record, SPE_ISSUE_LATENCY),
		.time = time,
	};
	__builtin_prefetch(record_cache_home(&spe->cache, &item->key));
	if (spe->batch_count == SPE_BATCH_SIZE)
		spe_source_run_batch(spe);
}

/*
 * Yields all the records so far. Call it before any change to the threads or the processes, and at
 * the end of a drain.
 */
void spe_source_flush(struct spe_source *spe);

/*
 * For source_ops.revise_label. An untimed record is uncertain only if some address of its process
 * has held different code at different times, and that is not known until the end.
 */
bool spe_label_revise(struct sample_label *label, bool code_has_changed);
