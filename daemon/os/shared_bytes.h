/*
 * Passes bytes between two of unspool's own processes in shared memory. Stacks and registers go
 * this way, so that no system call ever carries them.
 */
#pragma once

#include <stdbool.h>

#include "daemon/base/bytes.h"

/* Returns a descriptor of new memory that holds @bytes, which are not empty; or -1. */
int shared_bytes_make(const struct bytes *bytes);
bool shared_bytes_append(int fd, struct bytes *to);
