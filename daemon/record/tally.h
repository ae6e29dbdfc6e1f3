/*
 * Sums samples as they arrive, before anything has a name.
 *
 * A site is an image and an address in it, so the same code in a thousand processes is stored, and
 * later named, once. The tally holds a reference to each image that it has a site in.
 *
 * Each thread that unwinds has a part of its own, and so needs no lock. They meet in the profile.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/intern.h"
#include "unwind/unwind.h"

#define MAX_THREADS 32

/* The addresses of frames without an owner that stand for no code, but say what is missing. */
#define KERNEL_STACK_MARKER UINT64_MAX
#define NO_USER_STACK_MARKER (UINT64_MAX - 1)

static inline bool is_marker(const struct frame *frame)
{
	return !frame->owner && frame->address >= NO_USER_STACK_MARKER;
}

struct unwound_sample {
	const struct sample_record *record;
	enum unwind_status status;
	const struct frame *frames;
	size_t depth;
	struct span more_labels; /* keys and values in turn, each ending with a zero byte */
};

/* All but the stack that tells samples apart. */
struct tally_labels {
	uint32_t pid, tid;
	uint32_t cgroup; /* in `cgroups` */
	uint32_t more;	 /* 0, or 1 + its id in `more_labels` */
	uint32_t status; /* enum unwind_status */
	char comm[COMM_SIZE], thread[COMM_SIZE];
};

struct tally_sum {
	int64_t samples, weight;
};

struct tally_part {
	struct intern sites;  /* struct frame, whose owner is a struct image or NULL */
	struct intern labels; /* struct tally_labels */
	struct intern more_labels;
	struct intern cgroups; /* ids */
	ARRAY(char *) cgroup_paths;
	struct intern stacks; /* uint32_t: the labels' id, then the sites' ids, leaf first */
	ARRAY(struct tally_sum) sums;
	bool kernel_stacks_have_link_register; /* as their second frame, live or not */
	uint64_t by_status[UNWIND_STATUS_COUNT];
	struct recent_site *recent; /* in front of `sites` */
	ARRAY(uint32_t) scratch;
};

/* Starts as zeros. */
struct tally {
	struct tally_part *parts[MAX_THREADS]; /* NULL until that thread has a sample */
	bool labels_owners; /* its profile is to name each cgroup's unit and container */
	enum {
		TALLY_KEEPS_ALL,
		TALLY_KEEPS_LEAVES,
		TALLY_KEEPS_COUNTS,
	} keeps;
};

struct tally_totals {
	uint64_t samples;
	uint64_t by_status[UNWIND_STATUS_COUNT];
	size_t bytes; /* roughly the memory that it takes */
};

void tally_deinit(struct tally *tally);
struct tally_totals tally_totals(const struct tally *tally);

/*
 * Some two million distinct stacks of 40 frames; writing them takes as much again. A stack is no
 * larger in pprof than here, so with its quarter more the file is still one that `report` reads.
 */
#define RECORDING_TALLY_BYTES ((size_t)400 << 20)

/*
 * Once it has outgrown @max_bytes, new samples keep only their leaf; and after a quarter more, not
 * even that or their labels. They are truncated with UNWIND_MEMORY_LIMIT.
 */
void tally_limit(struct tally *tally, size_t max_bytes);

/* The tallies that are open at one time, which the list does not own. */
struct tally_list {
	ARRAY(struct tally *) open;
	int cgroup_root; /* a cgroup is named when it is first seen, as it may soon be gone */
};

/* Adds @sample to each of them, for the thread of that number. */
void tally_add(const struct tally_list *tallies, unsigned int thread,
	       const struct unwound_sample *sample);
