/*
 * Calls into libraries that most runs never need, and so should not pay for at start-up. Their
 * headers still check every call.
 */
#pragma once

/* Loads the library if need be. NULL if it or the function is missing; dlerror() says which. */
void *lazy_function_find(const char *soname, const char *name);

/* The same, for a function that we cannot go on without: its absence ends the process. */
void *lazy_function(const char *soname, const char *name) __attribute__((returns_nonnull));

#define LAZY(soname, function)                                                                     \
	({                                                                                         \
		static void *found_;                                                               \
		(typeof(&(function)))(found_ ?: (found_ = lazy_function(soname, #function)));      \
	})
