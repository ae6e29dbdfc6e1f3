/*
 * Finds an address's entry in .ARM.exidx (EHABI32, sections 6 and 7), which is searched in place.
 *
 * The table has starts but no ends, and linkers merge neighbours that unwind alike. So an entry may
 * cover several functions, and some that its author never saw.
 */
#pragma once

#include "unwind/cursor.h"
#include "unwind/status.h"

struct module;

/* The first word holds three at most, and 255 more may follow it. */
#define EHABI_MAX_OPCODES (3 + 255 * 4)

struct ehabi_entry {
	uint64_t start, end;
	size_t opcode_count;
	uint8_t opcodes[EHABI_MAX_OPCODES]; /* in the order that they run */
};

/* UNWIND_OK, UNWIND_NO_INFO, UNWIND_CANNOT_UNWIND or UNWIND_BAD_INFO. */
enum unwind_status ehabi_find(const struct span *index, const struct module *module,
			      uint64_t address, struct ehabi_entry *entry);
