/*
 * The symbolic execution of one path through code. Each register, and each word stored on the
 * stack, is either unknown or expressed in terms of the registers and memory at the path's start.
 */
#pragma once

#include "unwind/arch/arch.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM,    /* the initial value of `base` plus `offset`; a constant if SLOT_NONE */
	VALUE_LOADED, /* the initial contents of memory at that sum */
	/* See path_call(). `offset` is the callee's address in the code, or -1. */
	VALUE_UNDER_CALL,
};

struct value {
	uint8_t kind, base;
	int32_t offset;
};

/* Far more than the registers that any ABI has a function save. */
#define PATH_MAX_STORES 40

struct path {
	uint64_t address; /* of the next instruction */
	struct value registers[SLOT_COUNT];
	struct stored_word {
		struct value address, value;
	} stores[PATH_MAX_STORES];
	struct value just_pushed; /* by the last instruction, if has_just_pushed */
	bool has_just_pushed;
	bool stored_elsewhere; /* through a pointer that was not known to be into the stack */
	/* Besides the frame pointers, a register that points into the frame; or SLOT_NONE. */
	uint8_t frame_register;
	uint8_t store_count;
	uint8_t conditional_run;   /* as in struct instruction */
	bool takes_run, skips_run; /* once the condition of the run has been chosen */
	bool crossed_call;
	bool releasing; /* the last change of the stack pointer raised it */
};

static inline struct value value_sum(unsigned int base, int32_t offset)
{
	return (struct value){ VALUE_SUM, base, offset };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

void path_init(struct path *path, uint64_t address);

void path_forget(struct path *path, unsigned int slot);

/* Applies the instruction's effects. The caller has to advance path->address. */
void path_apply(struct path *path, const struct arch *arch, const struct instruction *instruction);

/*
 * Steps over a call. The callee may never return, and then the next instruction belongs to another
 * function. A path through that function would return either by the link register, which the call
 * has overwritten, or by the word that is now on top of the stack. Both are marked as invalid.
 */
void path_call(struct path *path, const struct arch *arch, int32_t callee);

/* Returns the address where the initial value of @slot has been stored, or NULL. */
const struct value *path_find_saved(const struct path *path, unsigned int slot);
