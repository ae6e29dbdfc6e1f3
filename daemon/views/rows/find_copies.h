/* Lists the copies of functions in a profile, and finds what each says about its function. */
#pragma once

#include "daemon/views/rows/function_copies.h"

/*
 * Finds the named functions of all locations. This may start the DWARF worker, to demangle. For
 * @row, which may be NULL, see function_copies_demangle().
 */
struct function_copies function_copies_find(const struct profile *profile, const char *row);
