/*
 * Loads shared libraries on first use. Most runs never need them, and so should not pay for them at
 * start-up.
 */
#pragma once

/*
 * Returns the function @name, and loads its library if necessary. Returns NULL if the library or
 * the function is missing; dlerror() then says which.
 */
void *lazy_function_find(const char *soname, const char *name);

/* Like lazy_function_find(), but ends the process with a message if the function is missing. */
void *lazy_function(const char *soname, const char *name) __attribute__((returns_nonnull));

/* Yields a pointer to @function, with the type that the library's header declares for it. */
#define LAZY(soname, function)                                                                     \
	({                                                                                         \
		static void *found_;                                                               \
		(typeof(&(function)))(found_ ?: (found_ = lazy_function(soname, #function)));      \
	})
