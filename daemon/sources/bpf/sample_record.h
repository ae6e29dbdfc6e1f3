/*
 * Checks a struct sample_record from the ring, and turns it into a sample. The stack is not copied:
 * the sample points into the record.
 */
#pragma once

#include "daemon/sources/registers/snapshot.h"
#include "daemon/sources/sample.h"

struct kernel_code;

/* The values of a sample. */
enum {
	SAMPLE_COUNT,
	SAMPLE_WEIGHT,
	SAMPLE_VALUE_COUNT,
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
	int64_t values[SAMPLE_VALUE_COUNT];
	struct user_state user;
	ARRAY(struct span) segments;
	ARRAY(struct frame) kernel_frames;
	struct snapshot snapshot;
};

void parsed_sample_free(struct parsed_sample *parsed);

/* Returns false if @bytes is not a well-formed sample record. */
bool sample_record_parse(const struct record_parser *parser, const struct span *bytes,
			 struct parsed_sample *parsed);
