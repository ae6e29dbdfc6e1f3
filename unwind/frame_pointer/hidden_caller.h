/*
 * Checks that the frame pointer of a generated function points to that function's own record.
 *
 * A function that builds no record leaves its caller's frame pointer in the register, so following
 * the register would skip the caller. The skipped return address must then be on the stack below
 * the record, or in a register of an interrupted function. If no word there could be a return
 * address, the record is the function's own. If one could, it may only be stale, so the function's
 * code is read to see how it returns. If that shows nothing, the walk ends.
 */
#pragma once

#include "unwind/frame_pointer/generated.h"
#include "unwind/input.h"

/* A frame of generated code, as the walk knows it. */
struct generated_frame {
	const struct unwind_input *input;
	const struct arch *arch; /* its `fp` is the register that this code keeps records in */
	const struct code_region *region;
	const struct registers *registers;
	struct span sampled_code; /* from the pc on; empty unless this is the sampled frame */
	uint64_t code_address_mask;
	bool interrupted;
	/*
	 * The callee was generated code, which may move its caller's stack pointer, as a JVM's code
	 * does.
	 */
	bool sp_is_uncertain;
	struct generated_cache *cache;
	struct analysis *analysis;
};

enum record_owner {
	RECORD_IS_OWN,
	RECORD_IS_OLDER, /* the function has none, and the row says how to leave it */
	RECORD_UNKNOWN,
};

/* Fills in @row only for RECORD_IS_OLDER. */
enum record_owner generated_record_check(const struct generated_frame *frame, struct row *row);
