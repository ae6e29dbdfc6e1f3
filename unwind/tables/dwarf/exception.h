/*
 * libgcc's exception unwinder, on its way to a handler, overwrites the registers that it saved with
 * those of the handler's frame: its return address too. Its CFI does not say so.
 */
#pragma once

#include "unwind/row.h"
#include "unwind/tables/dwarf/entry.h"

/* Whether @row is that of a function with __builtin_eh_return(). 32-bit Arm has none. */
bool row_may_install_handler(const struct arch *arch, const struct row *row);

/*
 * Whether @row, at @pc, is in the last instructions of such a function, which has released its
 * frame. The link register may be the handler's by then, and the stack pointer not yet.
 */
bool row_may_jump_to_handler(const struct arch *arch, const struct fde *fde, uint64_t pc,
			     const struct row *row);

/*
 * @caller is what such a @row gave for @frame. If its pc is already the handler's, puts the true
 * one back, or 0, forgets the other registers, and returns true. Forgets a frame pointer that may
 * be the handler's, too. In x86's last instructions before the jump, makes the handler's frame the
 * caller.
 */
bool exception_caller_restore(const struct frame_state *frame, const struct row *row,
			      uint64_t code_address_mask, struct registers *caller);
