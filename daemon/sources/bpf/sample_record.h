/*
 * Checks a struct sample_record from the ring, and turns it into a sample. The stack is not copied:
 * the sample points into the record.
 */
#pragma once

#include "daemon/sources/registers/snapshot.h"
#include "daemon/sources/sample.h"

struct kernel_code;

/* The values of a sample. What follows the first two depends on what is sampled. */
enum {
	SAMPLE_COUNT,
	SAMPLE_WEIGHT,
	MAX_SAMPLE_VALUES = 4,
};

/* What is the same for all records of a run. */
struct record_parser {
	const struct source *source;
	struct kernel_code *kernel;
	struct snapshot blank_snapshot; /* with all but the registers' values filled in */
};

/* A sample with the memory that it points to. It starts as zeros, and is meant to be reused. */
struct parsed_sample {
	struct sample sample;
	int64_t values[MAX_SAMPLE_VALUES];
	struct user_state user;
	ARRAY(struct span) segments;
	ARRAY(struct frame) kernel_frames;
	struct snapshot snapshot;
	struct bytes mended_stack;

	/* The record's sections for the source. Either may be NULL. */
	const struct wait_record *wait_record;
	const struct hit_record *hit_record;

	/* These are for wait_samples.c to fill in. */
	struct sample_wait wait;
	int64_t other_values[MAX_SAMPLE_VALUES];
};

void parsed_sample_free(struct parsed_sample *parsed);

/* Returns false if @bytes is not a well-formed sample record. */
bool sample_record_parse(const struct record_parser *parser, const struct span *bytes,
			 struct parsed_sample *parsed);
