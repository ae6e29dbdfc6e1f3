/*
 * Recovers the true caller while libgcc is entering an exception handler.
 *
 * libgcc's unwinder overwrites the registers that it has saved, including its return address, with
 * those of the handler's frame. Its CFI does not say so.
 */
#pragma once

#include "unwind/row.h"
#include "unwind/tables/dwarf/entry.h"

/* Whether @row is that of a function with __builtin_eh_return(). 32-bit Arm has none. */
bool row_may_install_handler(const struct arch *arch, const struct row *row);

/*
 * Whether @pc is in the last instructions of such a function, after it has released its frame. By
 * then the link register may be the handler's, while the stack pointer is not yet.
 */
bool row_may_jump_to_handler(const struct arch *arch, const struct fde *fde, uint64_t pc,
			     const struct row *row);

/*
 * Corrects @caller, which such a @row gave for @frame.
 *
 * If the caller's pc is already the handler's, this restores the true pc (or 0 if that is unknown),
 * forgets the other registers, and returns true. It also forgets a frame pointer that may be the
 * handler's. In the last instructions before the jump on x86, it makes the handler's frame the
 * caller.
 */
bool exception_caller_restore(const struct frame_state *frame, const struct row *row,
			      uint64_t code_address_mask, struct registers *caller);
