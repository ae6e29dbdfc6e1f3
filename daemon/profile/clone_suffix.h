/*
 * Compilers make specialised copies and parts of a function, and name them by adding suffixes to
 * its symbol: process.constprop.0, process.isra.0.cold. All of them are one function in the source.
 */
#pragma once

#include <stddef.h>

/*
 * The length of @symbol without such suffixes. Names of Go and of generated code have dots of their
 * own, as in main.cold, so callers must not pass those.
 */
size_t clone_origin_length(const char *symbol);

/* The same if what remains is an identifier of C, and otherwise 0. */
size_t c_function_length(const char *symbol);
