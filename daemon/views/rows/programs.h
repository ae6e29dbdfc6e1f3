/*
 * Tells which program or library each mapping of a profile belongs to, and which build of it. The
 * builds and versions of a program share its name, so that their functions share rows.
 */
#pragma once

#include <sys/param.h>

#include "daemon/views/rows/function_copies.h"

struct mapping_program {
	text_id program;
	/* The path of the build's first mapping, or 0 if the name alone identifies the program. */
	text_id path;
	uint32_t build;
	uint8_t sides;
	bool has_build_id;
	bool is_language; /* it holds the frames of an interpreted language */
	bool has_symbols; /* its names are those of C, C++ or Rust symbols, and so may be clones */
};

/*
 * Returns an item for each mapping, and a last one for locations without a mapping. The copies must
 * have been listed, with their sides. The caller frees the array.
 */
struct mapping_program *programs_find(struct function_copies *copies);

/* Returns the index of the item for @copy in the result of programs_find(). */
static inline size_t program_index(const struct function_copies *copies,
				   const struct function_copy *copy)
{
	return MIN(copy->mapping, intern_count(&copies->profile->mappings));
}
