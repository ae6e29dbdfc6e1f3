/*
 * Reads instructions to answer two questions about generated code: how a function returns, and
 * whether a call in a file can have led to generated code. Both answers are cached, and a collision
 * evicts the older entry.
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"
#include "unwind/rule_cache.h"

#define GENERATED_CACHE_BITS 12
/* The most bytes of a process's code that are read to find one function's return. */
#define GENERATED_CODE_SIZE (64 << 10)
#define EXIT_UNSAVED INT32_MAX

enum exit_kind {
	EXIT_NEW,  /* the code has not been read */
	EXIT_SEEN, /* likewise, but a walk has been here before */
	EXIT_NOT_FOUND,
	EXIT_UNREACHED,	 /* no path returns, but an epilogue follows in the code */
	EXIT_BY_RECORD,	 /* the function takes down the record that the frame pointer leads to */
	EXIT_LEAF_BY_FP, /* it has a frame pointer, and its return address in a register */
	EXIT_BY_SP,
};

/* How the function around one address returns. */
struct generated_exit {
	uint64_t owner, pc;
	/*
	 * The distance from the base register to the CFA, and the offsets from the CFA of two saved
	 * words.
	 */
	int32_t size, return_offset, fp_offset;
	/* On x86, if no path returns: a mask of the registers that may hold the return address. */
	uint16_t return_registers;
	uint8_t kind;
	bool keeps_other_fp;
};

/* Starts as zeros. */
struct generated_cache {
	struct generated_exit exits[1 << GENERATED_CACHE_BITS];
	struct cached_call {
		struct location_key key;
		bool may_reach_generated_code;
	} callers[1 << GENERATED_CACHE_BITS];
	uint8_t code[GENERATED_CODE_SIZE]; /* working memory */
};

/*
 * Returns the cache's entry for @pc, which is valid until the next call. @owner must differ between
 * address spaces.
 */
struct generated_exit *generated_exit_lookup(struct generated_cache *cache, uint64_t owner,
					     uint64_t pc);

/*
 * Fills in @epilogue from @code, which may be empty. Unless @interrupted, epilogue->pc is a return
 * address.
 */
void generated_exit_find(struct analysis *analysis, const struct arch *arch,
			 const struct span *code, bool interrupted,
			 struct generated_exit *epilogue);

/* For EXIT_LEAF_BY_FP and EXIT_BY_SP. */
void generated_exit_row(const struct arch *arch, const struct generated_exit *epilogue,
			struct row *row);

/*
 * Gives the row at the start of @code, if that runs straight to a return and leaves the frame
 * pointer alone. Trampolines do so, such as those that Python makes for profilers.
 */
bool generated_frameless_row(const struct arch *arch, const struct span *code, struct row *row);

/*
 * Returns false if the call before @location is to a function in the same file that never jumps to
 * unknown code.
 */
bool location_may_call_generated_code(struct generated_cache *cache, struct analysis *analysis,
				      const struct code_location *location);
