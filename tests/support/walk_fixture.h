/* Whole walks through one synthetic module, over a stack given as words. */
#pragma once

#include "tests/support/synthetic.h"
#include "unwind/unwind.h"

enum {
	WALK_BIAS = 0x500000,
	WALK_STACK = 0x7000000,
	WALK_FILELESS_CODE = 0x6000000, /* a region of 0x1000 bytes with no module */
	WALK_MAX_FRAMES = 512,
};

struct walk {
	enum unwind_status status;
	size_t count;
	struct frame frames[WALK_MAX_FRAMES];
};

/* Writes a call instruction that ends at the link-time @address. */
void walk_write_call(struct synthetic *s, uint64_t address);

/* Input with the stack pointer at WALK_STACK, and the pc at run-time @pc. */
struct unwind_input walk_input(struct synthetic *s, uint64_t pc);

/*
 * Walks over @words, which start at WALK_STACK: by the general path, and by short rules with a cold
 * and a warm cache. Fails the test unless all three agree.
 */
void walk_run(struct unwinder *unwinder, struct unwind_input input, const uint64_t *words,
	      size_t count, struct walk *walk);
