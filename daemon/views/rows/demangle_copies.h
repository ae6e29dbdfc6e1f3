/* Demangles the symbols of copies. They are untrusted, so the DWARF worker does the parsing. */
#pragma once

#include "daemon/views/rows/function_copies.h"

/*
 * Demangles the names that the profile's producer left mangled, and finds the parameters of
 * overloaded functions. If @row is not NULL, a function whose name @row starts with gets its
 * parameters even if it has no overload.
 */
void function_copies_demangle(struct function_copies *copies, const char *row);
