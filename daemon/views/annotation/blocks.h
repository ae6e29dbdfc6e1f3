/* Finds the code around the sampled addresses of the annotated functions, and disassembles it. */
#pragma once

#include "daemon/views/annotation/annotator.h"

/* Fills in the blocks of each annotation, or adds a remark that says why it has none. */
void annotator_disassemble(struct annotator *annotator);

/* Returns what the DWARF says of a `place` or a `target_place` of an instruction in @block. */
static inline const struct profile_location *block_place(const struct code_block *block,
							 uint32_t place)
{
	const struct image_names *names = block->file->names;

	return profile_location(names->profile, names->locations.items[place]);
}
