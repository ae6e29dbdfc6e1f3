/*
 * Sums a profile as LLVM's sample loader looks it up: by function, by the calls that are inlined
 * into it, and by the line within each.
 *
 * LLVM wants to know how often a line ran. Samples tell only how long it took, which stands in for
 * that. A call takes almost no time of its own, so its count is estimated from the callee's.
 */
#pragma once

#include "daemon/profile/profile.h"

#define LLVM_NO_PARENT UINT32_MAX

/* A place in a body. The struct serves as a key. */
struct llvm_place {
	uint32_t body;
	uint32_t offset; /* in lines, from the one on which the function starts */
	uint32_t discriminator;
};

/* Both an inlined call and a call target. A function itself is a call from LLVM_NO_PARENT. */
struct llvm_call {
	struct llvm_place from;
	uint32_t name; /* in `names` */
};

struct llvm_body {
	double total; /* with the bodies that are inlined into it */
	double head;  /* how often it was entered */
};

/* Starts as zeros. Each array is indexed like the table before it. */
struct llvm_counts {
	struct intern names;
	struct intern bodies; /* of struct llvm_call; a body comes after the one that holds it */
	ARRAY(struct llvm_body) body_counts;
	struct intern lines; /* of struct llvm_place */
	ARRAY(double) line_counts;
	struct intern targets; /* of struct llvm_call */
	ARRAY(double) target_counts;

	double total; /* of the samples that were in a line of source */
	/* The file with most of those samples, if none of its lines has a discriminator. */
	string_id without_discriminators;
};

void llvm_counts_make(struct llvm_counts *counts, const struct profile *profile, size_t type);
void llvm_counts_deinit(struct llvm_counts *counts);
