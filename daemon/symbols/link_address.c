#include "daemon/symbols/link_address.h"

#include <string.h>

#include "daemon/binary/symbol_table.h"
#include "daemon/profile/kernel_mapping.h"

/* The page sizes that the recorded machine may have had. */
static const uint64_t page_sizes[] = { 4 << 10, 16 << 10, 64 << 10 };

/*
 * `go tool pprof` takes a mapping to start where the segment's alignment begins, as a loader's
 * mapping does. It would shift every address of a segment that starts elsewhere, as lld's do.
 */
struct profile_mapping segment_mapping(const GElf_Phdr *segment)
{
	uint64_t slack = segment->p_align ? segment->p_vaddr % segment->p_align : 0;

	if (slack > segment->p_offset)
		slack = 0;
	return (struct profile_mapping){ .start = segment->p_vaddr - slack,
					 .limit = segment->p_vaddr + segment->p_memsz,
					 .file_offset = segment->p_offset - slack };
}

/* Kernel addresses in a profile count from _stext: see profile/kernel_mapping.h. */
static bool kernel_bias_find(const struct elf_file *file, const struct profile_mapping *mapping,
			     uint64_t *bias)
{
	struct symbol_table table = symbol_table_open(file, SHT_SYMTAB);
	GElf_Sym symbol;

	if (mapping->start || mapping->limit <= 1)
		return false;
	for (size_t i = 0; i < table.count; i++) {
		scoped_free char *name =
			symbol_table_read(&table, i, &symbol)
				? elf_string(&table.names, symbol.st_name, strlen("_stext"))
				: NULL;

		if (name && !strcmp(name, "_stext")) {
			*bias = symbol.st_value;
			return true;
		}
	}
	return false;
}

static bool is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* unspool writes link-time addresses. Version 0.1.0 did not round the start of a mapping down. */
static bool is_at_link_address(const struct profile_mapping *mapping, const GElf_Phdr *segment)
{
	return mapping->limit == segment->p_vaddr + segment->p_memsz &&
	       mapping->start <= segment->p_vaddr &&
	       segment->p_vaddr - mapping->start < (segment->p_align ?: 1);
}

/*
 * Other profilers write the addresses of the process, and the file offset of the mapping. objcopy
 * does not keep the offsets of segments in a separate debug file, so there a segment is recognised
 * by its size in pages.
 */
static bool loaded_bias_find(const struct elf_file *file, const struct profile_mapping *mapping,
			     const GElf_Phdr *segment, uint64_t *bias)
{
	uint64_t size = mapping->limit - mapping->start;

	if (segment->p_filesz == segment->p_memsz || elf_file_has(file, ".text")) {
		*bias = mapping->file_offset - mapping->start + segment->p_vaddr -
			segment->p_offset;
		return mapping->file_offset < segment->p_offset + segment->p_filesz &&
		       (segment->p_offset <= mapping->file_offset ||
			segment->p_offset - mapping->file_offset < size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(page_sizes); i++) {
		uint64_t first = segment->p_vaddr & -page_sizes[i];
		uint64_t end =
			(segment->p_vaddr + segment->p_memsz + page_sizes[i] - 1) & -page_sizes[i];

		if (end - first == size) {
			*bias = first - mapping->start;
			return true;
		}
	}
	return false;
}

bool link_bias_find(const struct elf_file *file, const struct profile_mapping *mapping,
		    const char *path, uint64_t *bias)
{
	if (is_kernel_mapping(path))
		return !strcmp(path, KERNEL_MAPPING_PATH) && kernel_bias_find(file, mapping, bias);
	*bias = 0;
	array_for_each(segment, &file->segments) {
		if (is_code(segment) && is_at_link_address(mapping, segment))
			return true;
	}
	array_for_each(segment, &file->segments) {
		if (is_code(segment) && loaded_bias_find(file, mapping, segment, bias))
			return true;
	}
	return false;
}
