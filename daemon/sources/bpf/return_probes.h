/*
 * Undoes other tools' return probes in the copy of a stack. Such a probe replaces a function's
 * return address by that of a trampoline, and the kernel keeps the true one.
 */
#pragma once

#include "daemon/base/bytes.h"
#include "daemon/sources/sample.h"

/* Copies the @segments of @user's stack into @room, and mends them and the registers. */
void return_probes_undo(const struct return_probes *probes, enum sample_abi abi,
			struct user_state *user, struct span *segments, struct bytes *room);
