/* C++ and Rust names as people write them. libiberty recurses on its input: only the reader calls
 * it. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Longer names are cut, and end in "...". */
#define MAX_DEMANGLED_LENGTH 4096

static inline bool looks_mangled(const char *name)
{
	return !strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2);
}

/*
 * With scopes and template arguments; without parameters, return type, Rust's hash or the
 * compiler's suffixes, such as ".cold". Keeps "@plt". NULL if @name is not mangled.
 */
char *demangle(const char *name);
