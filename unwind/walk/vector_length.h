/*
 * Chooses the vector length of each scalable frame, in a thread that uses SME.
 *
 * Such a thread has two lengths: the streaming one and the ordinary one. BPF cannot see which mode
 * the thread is in, a system call leaves streaming mode, and not all code that changes the mode
 * says so in its CFI. So the stack is walked with each length in each frame whose size depends on
 * it. The true walk is among those. A wrong length nearly always fails at once, and if the walks
 * that are left disagree, the stack is cut where they part.
 */
#pragma once

#include "unwind/row.h"

#define MAX_VECTOR_CHOICES 64

/* The choices of one walk. Starts as zeros, but for the lengths. */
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

/* Whether a walk that has ended so, with @depth frames, shows that one of its choices was wrong. */
bool vector_choices_refuted(const struct vector_choices *choices, const struct stack *stack,
			    enum unwind_status status, size_t depth);

/* Moves on to the choices of the next walk. Returns false if all have been tried. */
bool vector_choices_advance(struct vector_choices *choices);
