/* Says in a few words where a thread waited, or where it woke another. */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * Returns a text such as "pthread_mutex_lock <- update <- main" for sample @id: the call into the
 * system's libraries, and its callers. The caller frees it.
 */
char *wait_place(struct named_stacks *stacks, uint32_t id);
