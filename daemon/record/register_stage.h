/*
 * The stage of the pipeline that exists only if registers or sample lines are asked for.
 *
 * It holds each unwound sample for a moment: vector registers arrive after their sample, and names
 * are far cheaper to find for many addresses at once. Samples then leave in their order, for the
 * tally and the sample file.
 */
#pragma once

#include "daemon/record/tally.h"
#include "daemon/sources/bpf/sample_record.h"
#include "daemon/sources/bpf/sampler.h"
#include "daemon/symbols/symbolize.h"

struct register_stage;

/* What it borrows from the pipeline. */
struct stage_context {
	const struct capture_options *options;
	struct sampler *sampler;
	const struct tally_list *tallies;
	struct image *kernel;
	struct symbolize_options naming;
	int epoll;
};

struct register_counts {
	uint64_t user_samples, with_vectors;
	const char *vector_means; /* NULL if none were asked for */
};

int register_stage_open(const struct stage_context *context, struct register_stage **result);
void register_stage_close(struct register_stage *stage);

/* Lines go to @file from now on. Errors stay in it. */
void register_stage_set_file(struct register_stage *stage, FILE *file);

/* One round: begin before the sample ring's end is noted, add those samples, then end. */
void register_stage_begin(struct register_stage *stage);
void register_stage_add(struct register_stage *stage, const struct sample *sample,
			const struct unwound_sample *unwound);
void register_stage_end(struct register_stage *stage, uint64_t now);

/* Lets every sample go, with or without its vector registers. */
void register_stage_flush(struct register_stage *stage);

struct register_counts register_stage_counts(const struct register_stage *stage);
