/*
 * Sums samples as they arrive, before anything has a name.
 *
 * A site is an image and an address in it, so the same code in a thousand processes is stored, and
 * later named, once. The tally holds a reference to each image that it has a site in.
 */
#pragma once

#include "bpf/record.h"
#include "daemon/base/intern.h"
#include "unwind/unwind.h"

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

/* Starts as zeros. */
struct tally {
	struct intern sites;	   /* struct frame, whose owner is a struct image or NULL */
	struct intern labels;	   /* struct tally_labels */
	struct intern more_labels; /* keys and values in turn, each ending with a zero byte */
	struct intern cgroups;	   /* ids */
	ARRAY(char *) cgroup_paths;
	struct intern stacks; /* uint32_t: the labels' id, then the sites' ids, leaf first */
	ARRAY(struct tally_sum) sums;
	bool kernel_stacks_have_link_register; /* as their second frame, live or not */
	bool labels_owners; /* its profile is to name each cgroup's unit and container */
	uint64_t samples;
	uint64_t by_status[UNWIND_STATUS_COUNT];
	struct recent_site *recent; /* in front of `sites` */
	ARRAY(uint32_t) scratch;
};

void tally_deinit(struct tally *tally);

/* A cgroup is named when it is first seen, through @cgroup_root, as it may soon be gone. */
void tally_add(struct tally *tally, const struct sample_record *record, enum unwind_status status,
	       const struct frame *frames, size_t depth, const struct span *more_labels,
	       int cgroup_root);
