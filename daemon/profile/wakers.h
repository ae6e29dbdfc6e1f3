/*
 * The stack that ended a wait is the text of the label WAKER_LABEL: names from the root to the
 * leaf, with semicolons between them, and "_[k]" after the kernel's. As frames, the names would add
 * the time of the wait to functions that did not wait.
 */
#pragma once

#include "daemon/profile/profile.h"

#define KERNEL_NAME_SUFFIX "_[k]"

/*
 * Returns that text for a stack of @locations, leaf first, or NULL. The caller frees it. The frames
 * of an interpreter are folded; @is_interpreter is from profile_find_interpreter().
 */
char *waker_describe(const struct profile *profile, const uint32_t *locations, size_t depth,
		     const bool *is_interpreter);

/* Continues the stack of each wait with "[STATE until woken by THREAD]" and its waker's frames. */
void profile_append_wakers(struct profile **profile);
