/*
 * Two checks of the belief that generated code keeps frame records. Where it keeps none, the frame
 * pointer is an older frame's or plain data, and following it would skip callers or invent one.
 *
 * Both read instructions, so their verdicts are cached. A collision evicts.
 */
#pragma once

#include "unwind/code/analysis.h"

#define VERDICT_CACHE_BITS 12

/* Starts as zeros. */
struct generated_verdicts {
	struct verdict {
		uint64_t owner, pc;
		int32_t value;
	} frame_sizes[1 << VERDICT_CACHE_BITS], callers[1 << VERDICT_CACHE_BITS];
};

/* A way to a process's code as it is now, which is nearly always as it was at the sample. */
struct code_reader {
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size); /* may be NULL */
	void *context;
	uint64_t owner; /* differs between address spaces */
};

/*
 * The row at the start of @code, if that goes straight on to a return and leaves the frame pointer
 * alone: a trampoline, such as those that Python makes for profilers.
 */
bool generated_frameless_row(const struct arch *arch, const struct span *code, struct row *row);

/* The same for return address @pc, where the sample has none of the code. */
bool generated_frameless_caller_row(struct generated_verdicts *verdicts, const struct arch *arch,
				    const struct code_reader *reader, uint64_t pc, struct row *row);

/* False if the call before @site is to a function in its file that jumps nowhere else. */
bool site_may_call_generated_code(struct generated_verdicts *verdicts, struct analysis *analysis,
				  const struct site *site);
