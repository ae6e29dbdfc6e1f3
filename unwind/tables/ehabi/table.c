#include "unwind/tables/ehabi/table.h"

#include "unwind/module.h"

#define ENTRY_SIZE 8
#define EXIDX_CANTUNWIND 1
#define COMPACT (UINT32_C(1) << 31)

/* Resolves a 31-bit offset that is relative to the word's own @address. */
static uint32_t prel31(uint32_t word, uint64_t address)
{
	return address + sign_extend(word, 31);
}

/* Returns the start of entry @i without the Thumb bit, which some linkers leave in. */
static uint64_t start_at(const struct span *index, size_t i)
{
	struct cursor c = cursor_at(index, i * ENTRY_SIZE);

	return prel31(cursor_uint(&c, 4), index->address + i * ENTRY_SIZE) & ~UINT32_C(1);
}

static void opcodes_add(struct ehabi_entry *entry, uint32_t word, unsigned int count)
{
	while (count--)
		entry->opcodes[entry->opcode_count++] = word >> 8 * count;
}

/* @c must end where the entry does. An entry within the index itself has only one word. */
static enum unwind_status opcodes_read(struct cursor *c, struct ehabi_entry *entry)
{
	uint32_t word = cursor_uint(c, 4), more_words = 0;

	entry->opcode_count = 0;
	if (!(word & COMPACT)) {
		/*
		 * The word names a personality routine. The data after it is private to that
		 * routine, but all routines in use start it with these opcodes.
		 */
		word = cursor_uint(c, 4);
		more_words = word >> 24;
		opcodes_add(entry, word, 3);
	} else if (word >> 24 == 0x80) {
		opcodes_add(entry, word, 3);
	} else if (word >> 24 <= 0x82) {
		more_words = word >> 16 & 0xff;
		opcodes_add(entry, word, 2);
	} else {
		return UNWIND_BAD_INFO;
	}
	while (more_words--)
		opcodes_add(entry, cursor_uint(c, 4), 4);
	return c->failed ? UNWIND_BAD_INFO : UNWIND_OK;
}

enum unwind_status ehabi_find(const struct span *index, const struct module *module,
			      uint64_t address, struct ehabi_entry *entry)
{
	size_t count = index->size / ENTRY_SIZE, low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_at(index, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return UNWIND_NO_INFO;
	entry->start = start_at(index, low - 1);
	entry->end = low < count ? start_at(index, low) : UINT32_MAX;

	size_t offset = low * ENTRY_SIZE - 4;
	struct cursor c = cursor_at(index, offset), ahead = c;
	uint32_t word = cursor_uint(&ahead, 4);

	if (word == EXIDX_CANTUNWIND)
		return UNWIND_CANNOT_UNWIND;
	if (word & COMPACT) {
		cursor_limit(&c, 4);
		return opcodes_read(&c, entry);
	}

	struct span in_extab = module_bytes_from(module, prel31(word, index->address + offset));

	c = cursor_at(&in_extab, 0);
	return opcodes_read(&c, entry);
}
