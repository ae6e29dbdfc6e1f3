/* For code whose caller decides where a message goes: to the terminal, a log or an HTTP client. */
#pragma once

#include <errno.h>

#include "daemon/base/memory.h"

/* Leaves a message in `*error`, which the caller frees, and yields -@code. */
#define error_set(error, code, ...) (*(error) = string_format(__VA_ARGS__), -(code))
