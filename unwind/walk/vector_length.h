/*
 * Chooses the vector length of each scalable frame, in an arm64 thread that uses SME.
 *
 * Such a thread has two vector lengths: the streaming one and the ordinary one. BPF cannot see
 * which mode the thread is in, a system call leaves streaming mode, and not all code that changes
 * the mode says so in its CFI. So the stack is walked with both lengths for each frame whose size
 * depends on the length. One of those walks is the true one. A wrong length nearly always fails at
 * once. If the remaining walks disagree, the stack is cut where they first differ.
 */
#pragma once

#include "unwind/row.h"

#define MAX_VECTOR_CHOICES 64

/* The choices of one walk. All fields but the two lengths start as zeros. */
struct vector_choices {
	uint64_t ordinary, streaming; /* as values of VG; `ordinary` is 0 on a CPU without SVE */
	uint64_t switches;	      /* bit N: the Nth choice takes the other length */
	unsigned int count;
	size_t depths[MAX_VECTOR_CHOICES]; /* how many frames had been found before each choice */
	uint64_t last_cfa;
};

/*
 * Sets VG in @registers, which are those of @frame, before a step by @row. Returns false if the
 * walk has made too many choices.
 */
bool vector_length_choose(struct vector_choices *choices, const struct row *row,
			  const struct frame_state *frame, struct registers *registers,
			  size_t depth);

/* Whether a walk that ended with @status and @depth frames must have made a wrong choice. */
bool vector_choices_refuted(const struct vector_choices *choices, const struct stack *stack,
			    enum unwind_status status, size_t depth);

/* Moves on to the choices of the next walk. Returns false if all have been tried. */
bool vector_choices_advance(struct vector_choices *choices);
