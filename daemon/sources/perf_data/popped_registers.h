/*
 * Rebuilds the words just below the stack pointer that an epilogue has popped.
 *
 * On x86, CFI goes on saying that a register is in its stack slot after that has been popped. The
 * word is still there, but perf's copy starts at the stack pointer. The register has the same
 * value.
 */
#pragma once

#include "daemon/process/view.h"
#include "unwind/rule_cache.h"

/*
 * For a register that is saved below the stack pointer. Tells whether it has been popped, and not
 * saved in the red zone, in which case the function would load it before it leaves.
 */
bool register_is_restored(const struct code_location *location, unsigned int slot);

/*
 * Stores a segment for each such word in @segments, which has room for SLOT_COUNT, and returns
 * their number. The segments point into @registers.
 */
size_t popped_registers_find(struct rule_cache *cache, struct process_view *view,
			     const struct arch *arch, const struct registers *registers,
			     struct span *segments);
