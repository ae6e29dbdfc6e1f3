/*
 * What the instructions say about generated code: how a function returns, and whether a call in a
 * file can have led to such code. Both answers are cached, and a collision evicts.
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

#define GENERATED_CACHE_BITS 12
/* The most of a process's code is read to find one function's return. */
#define GENERATED_CODE_SIZE (64 << 10)
#define EXIT_UNSAVED INT32_MAX

enum exit_kind {
	EXIT_NEW,  /* the code has not been read */
	EXIT_SEEN, /* nor has it yet, but a walk has been here before */
	EXIT_NOT_FOUND,
	EXIT_UNREACHED,	 /* no path leads to it, but an epilogue follows in the code
			  */
	EXIT_BY_RECORD,	 /* the function takes down the record that the frame pointer leads to */
	EXIT_LEAF_BY_FP, /* it has a frame pointer, but leaves its return address in a register */
	EXIT_BY_SP,
};

/* How the function around one address returns. */
struct generated_exit {
	uint64_t owner, pc;
	/* For the last three kinds: the CFA less that register, and two offsets from the CFA. */
	int32_t size, return_offset, fp_offset;
	/* On x86, if no path returns: SLOT_BIT() of each register that is used like a return
	 * address. */
	uint16_t return_registers;
	uint8_t kind;
	bool keeps_other_fp;
};

/* Starts as zeros. */
struct generated_cache {
	struct generated_exit exits[1 << GENERATED_CACHE_BITS];
	struct verdict {
		uint64_t owner, pc;
		bool value;
	} callers[1 << GENERATED_CACHE_BITS];
	uint8_t code[GENERATED_CODE_SIZE]; /* working memory */
};

/* The cache's entry for @pc, valid until the next call. @owner differs between address spaces. */
struct generated_exit *generated_exit_take(struct generated_cache *cache, uint64_t owner,
					   uint64_t pc);

/* Fills in @epilogue from @code, which may be empty. Unless @interrupted, its pc is a return
 * address. */
void generated_exit_find(struct analysis *analysis, const struct arch *arch,
			 const struct span *code, bool interrupted,
			 struct generated_exit *epilogue);

/* For EXIT_LEAF_BY_FP and EXIT_BY_SP. */
void generated_exit_row(const struct arch *arch, const struct generated_exit *epilogue,
			struct row *row);

/*
 * The row at the start of @code, if that goes straight on to a return and leaves the frame pointer
 * alone: a trampoline, such as those that Python makes for profilers.
 */
bool generated_frameless_row(const struct arch *arch, const struct span *code, struct row *row);

/* False if the call before @location is to a function in its file that jumps nowhere else. */
bool location_may_call_generated_code(struct generated_cache *cache, struct analysis *analysis,
				      const struct code_location *location);
