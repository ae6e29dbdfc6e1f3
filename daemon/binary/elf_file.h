/*
 * An ELF file's headers, checked and copied, and its bytes, mapped.
 *
 * The file is untrusted. Every span that we hand out lies within the mapping, and stays readable if
 * the file shrinks: the lost pages then read as zeros.
 */
#pragma once

#include <gelf.h>

#include "daemon/base/memory.h"
#include "unwind/cursor.h"

#define BUILD_ID_MAX_SIZE 64
/* The most that a compressed section may inflate to. */
#define ELF_MAX_INFLATED_SIZE (256 << 20)

struct elf_file {
	int fd;
	struct span bytes;
	GElf_Ehdr header;
	uint8_t word_size;
	ARRAY(GElf_Phdr) segments;
	ARRAY(GElf_Shdr) sections; /* empty if they are missing or corrupt */
	struct span section_names;
	char build_id[2 * BUILD_ID_MAX_SIZE + 1]; /* hexadecimal; empty if there is none */
	ARRAY(void *) inflated;
};

/* Takes @fd, also on failure. NULL if it is not a little-endian ELF file. */
struct elf_file *elf_file_open(int fd);
void elf_file_close(struct elf_file *file);

static inline void elf_file_drop(struct elf_file **file)
{
	elf_file_close(*file);
}

/* The first of that name or type; NULL if there is none. */
const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const GElf_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const GElf_Phdr *elf_file_segment_of_type(const struct elf_file *file, uint32_t type);

/* Both take NULL, and give an empty span for it and for bytes that the file does not hold. */
struct span elf_section_bytes(const struct elf_file *file, const GElf_Shdr *section);
struct span elf_segment_bytes(const struct elf_file *file, const GElf_Phdr *segment);

/* A ".debug_" section, inflated if need be into memory that @file owns. */
struct span elf_debug_section(struct elf_file *file, const char *name);

/* A copy of the string at @offset in @table; NULL if it does not end within @max_length. */
char *elf_string(const struct span *table, uint64_t offset, size_t max_length);
