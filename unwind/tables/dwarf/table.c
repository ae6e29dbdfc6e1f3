#include "unwind/tables/dwarf/table.h"

#include <dwarf.h>
#include <stdlib.h>

#include "unwind/module.h"

struct fde_position {
	uint64_t start;
	uint64_t offset; /* in the section */
};

void cfi_table_deinit(struct cfi_table *table)
{
	free(table->index);
	*table = (struct cfi_table){ 0 };
}

static struct pointer_bases header_bases(const struct cfi_table *table, const struct module *module)
{
	return (struct pointer_bases){
		.module = module,
		.section = table->header.address,
		.data = table->header.address,
	};
}

/* LSB 5.0 Core, 10.6.2. Returns false if the header has no table that can be searched. */
static bool header_parse(struct cfi_table *table, const struct module *module)
{
	struct pointer_bases bases = header_bases(table, module);
	struct cursor c = cursor_at(&table->header, 0);
	uint8_t version = cursor_uint(&c, 1);
	uint8_t frames_encoding = cursor_uint(&c, 1);
	uint8_t count_encoding = cursor_uint(&c, 1);
	uint8_t search_encoding = cursor_uint(&c, 1);
	uint64_t frames = pointer_read(&c, frames_encoding, &bases);
	uint64_t count = pointer_read(&c, count_encoding, &bases);

	if (c.failed || version != 1) {
		table->damaged = table->header.size && !table->section.bytes.size;
		return false;
	}
	if (!table->section.bytes.size)
		table->section.bytes = module_bytes_from(module, frames);

	size_t pair_size = 2 * pointer_size(search_encoding, module);

	if (!count || !pair_size || count > cursor_left(&c) / pair_size)
		return false;
	table->count = count;
	table->search_offset = c.pos;
	table->search_encoding = search_encoding;
	return true;
}

static int position_compare(const void *left, const void *right)
{
	const struct fde_position *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool index_grow(struct cfi_table *table, size_t *capacity)
{
	size_t wanted = *capacity ? 2 * *capacity : 256;
	struct fde_position *index = NULL;

	if (wanted <= CFI_MAX_INDEXED_FDES)
		index = reallocarray(table->index, wanted, sizeof(*index));
	if (!index)
		return false;
	table->index = index;
	*capacity = wanted;
	return true;
}

static void index_build(struct cfi_table *table, const struct module *module)
{
	size_t capacity = 0;

	for (uint64_t next = 0; next < table->section.bytes.size;) {
		uint64_t offset = next;
		struct fde fde;
		enum unwind_status status = fde_parse(&table->section, module, &next, &fde);

		table->damaged |= status == UNWIND_BAD_INFO;
		/* A length of zero ends .eh_frame; what follows in the segment is other data. */
		if (status == UNWIND_NO_INFO && next == offset + 4 &&
		    !table->section.is_debug_frame)
			break;
		/* Linkers leave the FDEs of discarded functions in .debug_frame, at address 0. */
		if (status != UNWIND_OK || !fde.start || fde.start == fde.end)
			continue;
		if (table->count == capacity && !index_grow(table, &capacity)) {
			table->damaged = true;
			break;
		}
		table->index[table->count++] = (struct fde_position){ fde.start, offset };
	}
	if (table->count)
		qsort(table->index, table->count, sizeof(*table->index), position_compare);
}

static struct fde_position position_at(const struct cfi_table *table, const struct module *module,
				       size_t i)
{
	if (table->index)
		return table->index[i];

	size_t size = pointer_size(table->search_encoding, module);
	struct cursor c = cursor_at(&table->header, table->search_offset + i * 2 * size);
	uint64_t start, fde;

	/* Every linker uses this encoding, so it has a fast path. */
	if (table->search_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
		start = arch_word(module->arch, table->header.address + cursor_sint(&c, 4));
		fde = arch_word(module->arch, table->header.address + cursor_sint(&c, 4));
	} else {
		struct pointer_bases bases = header_bases(table, module);

		start = pointer_read(&c, table->search_encoding, &bases);
		fde = pointer_read(&c, table->search_encoding, &bases);
	}
	return (struct fde_position){ start, fde - table->section.bytes.address };
}

/* A search of a large file misses the cache at most steps. This assumes the usual encoding. */
static void position_prefetch(const struct cfi_table *table, size_t i)
{
	if (!table->index)
		__builtin_prefetch(table->header.data + table->search_offset +
				   i * 2 * sizeof(int32_t));
}

void cfi_table_prepare(struct cfi_table *table, const struct module *module)
{
	if (table->prepared)
		return;
	if (!header_parse(table, module))
		index_build(table, module);
	table->prepared = true;
}

struct function_range cfi_table_largest_gap(const struct cfi_table *table,
					    const struct module *module)
{
	struct function_range gap = { 0 };
	struct fde fde;

	for (size_t i = 1; i < table->count; i++) {
		struct fde_position before = position_at(table, module, i - 1);
		uint64_t end = position_at(table, module, i).start;

		if (end > before.start && end - before.start > gap.end - gap.start &&
		    fde_parse(&table->section, module, &before.offset, &fde) == UNWIND_OK &&
		    fde.end < end && end - fde.end > gap.end - gap.start &&
		    module_bytes_from(module, fde.end).size > end - fde.end)
			gap = (struct function_range){ fde.end, end, true };
	}
	return gap;
}

enum unwind_status cfi_table_find(const struct cfi_table *table, const struct module *module,
				  uint64_t address, struct fde *fde)
{
	enum unwind_status missing = table->damaged ? UNWIND_BAD_INFO : UNWIND_NO_INFO;
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		position_prefetch(table, low + (middle - low) / 2);
		position_prefetch(table, middle + (high - middle) / 2);
		if (position_at(table, module, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}

	/* An empty function shares its start with the next one, and may be sorted after it. */
	for (int tries = 0; low > 0 && tries < 8; low--, tries++) {
		struct fde_position position = position_at(table, module, low - 1);

		if (fde_parse(&table->section, module, &position.offset, fde) != UNWIND_OK ||
		    fde->start != position.start)
			return UNWIND_BAD_INFO;
		if (fde->start != fde->end)
			return fde->start <= address && address < fde->end ? UNWIND_OK : missing;
	}
	return missing;
}
