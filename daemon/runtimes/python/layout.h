/* Finds where a build of CPython keeps the fields that the sampler reads. */
#pragma once

#include <stdint.h>

#include "bpf/abi.h"
#include "unwind/cursor.h"

/* What an interpreter's file says of itself. The spans are untrusted, and may be empty. */
struct python_build {
	unsigned int minor; /* the N of 3.N */
	bool is_free_threaded;
	struct span runtime;   /* the initial value of _PyRuntime */
	struct span code_type; /* the initial value of PyCode_Type */
};

/* Whether there is a layout for the version of @build. */
bool python_layout_is_known(const struct python_build *build);

/*
 * Finds the layout of a 64-bit @build. Returns false if there is none for its version, or if the
 * file contradicts that layout, as a patched interpreter may.
 */
bool python_layout_find(const struct python_build *build, struct python_layout *layout);
