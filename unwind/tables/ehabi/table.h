/*
 * Finds the entry for an address in .ARM.exidx (EHABI32, sections 6 and 7), which is searched in
 * place.
 *
 * The table has start addresses but no end addresses, and linkers merge neighbours that unwind
 * alike. So an entry may cover several functions, including some that it does not describe.
 */
#pragma once

#include "unwind/cursor.h"
#include "unwind/status.h"

struct module;

/* The first word holds at most three opcodes, and up to 255 more words may follow it. */
#define EHABI_MAX_OPCODES (3 + 255 * 4)

struct ehabi_entry {
	uint64_t start, end;
	size_t opcode_count;
	uint8_t opcodes[EHABI_MAX_OPCODES]; /* in the order that they run */
};

/* Returns UNWIND_OK, UNWIND_NO_INFO, UNWIND_CANNOT_UNWIND or UNWIND_BAD_INFO. */
enum unwind_status ehabi_find(const struct span *index, const struct module *module,
			      uint64_t address, struct ehabi_entry *entry);
