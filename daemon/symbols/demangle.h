/*
 * Demangles C++ and Rust names. libiberty recurses on its input, so only the DWARF worker may call
 * demangle() and demangle_parameters().
 */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Longer names are cut, and end in "...". */
#define MAX_DEMANGLED_LENGTH 4096

static inline bool looks_mangled(const char *name)
{
	return !strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2);
}

/* Rust's legacy names are C++ names whose last part is "h" and a hash of 16 digits. */
static inline bool looks_like_rust(const char *name)
{
	for (const char *hash = name; !strncmp(name, "_ZN", 3) && (hash = strstr(hash, "17h"));) {
		hash += strlen("17h");
		if (strspn(hash, "0123456789abcdef") == 16 && hash[16] == 'E')
			return true;
	}
	return !strncmp(name, "_R", 2);
}

/*
 * Returns the name with its scopes and template arguments, or NULL if @name is not mangled. The
 * parameters, the return type, Rust's hash and suffixes such as ".cold" are left out, but "@plt" is
 * kept.
 */
char *demangle(const char *name);

/*
 * Returns what tells a C++ function from its overloads, such as "(int, char*) const", or NULL if
 * that is unknown.
 */
char *demangle_parameters(const char *name);
