/*
 * Turns the address of a location into the link-time address in a file that was found by its build
 * id. Symbols and DWARF use link-time addresses.
 */
#pragma once

#include "daemon/binary/elf_file.h"
#include "daemon/profile/profile.h"

/*
 * Finds what to add to the addresses of @mapping, whose path is @path. Returns false if the mapping
 * fits no code of @file.
 */
bool link_bias_find(const struct elf_file *file, const struct profile_mapping *mapping,
		    const char *path, uint64_t *bias);

/* The mapping by which unspool describes @segment in a profile. Its addresses need no bias. */
struct profile_mapping segment_mapping(const GElf_Phdr *segment);
