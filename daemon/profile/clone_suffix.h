/*
 * Compilers make specialised copies and parts of a function, and name them by adding suffixes to
 * its symbol: process.constprop.0, process.isra.0.cold. All of them are one function in the source.
 */
#pragma once

#include <stddef.h>

/*
 * Returns the length of @symbol without such suffixes. Callers must not pass names of Go or of
 * generated code, which have dots of their own, as in main.cold.
 */
size_t clone_origin_length(const char *symbol);

/* Like clone_origin_length(), but returns 0 unless what remains is a C identifier. */
size_t c_function_length(const char *symbol);
