/*
 * libgcc's exception unwinder, on its way to a handler, overwrites the registers that it saved with
 * those of the handler's frame: its return address too. Its CFI does not say so.
 */
#pragma once

#include "unwind/row.h"

/* Whether @row is that of a function with __builtin_eh_return(), in x86 code. */
bool row_may_install_handler(const struct arch *arch, const struct row *row);

/*
 * @caller is what such a row gave for @frame. If its pc is already the handler's, puts the true one
 * back, or 0, forgets the other registers, and returns true. In the last instructions before the
 * jump, makes the handler's frame the caller.
 */
bool exception_caller_restore(const struct frame_state *frame, struct registers *caller);
