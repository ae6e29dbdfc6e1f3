/*
 * Names addresses from ELF symbol tables.
 *
 * A profile has far fewer addresses than a file has symbols, so we sort the addresses and pass over
 * the symbols once, building no index.
 */
#pragma once

#include "daemon/binary/elf_file.h"

#define MAX_SYMBOL_LENGTH (16 << 10)

struct symbol_match {
	char *name; /* owned; without a version; NULL while nothing matches */
	uint64_t start, size;
	unsigned int obscurity; /* tells aliases apart */
	struct span
		unit; /* of a static function: starts with the name of the file that was compiled */
	bool is_shared; /* another symbol has the same code: an alias, or a function folded into it
			 */
};

/*
 * Improves each of @matches with the symbols of @file's .symtab and .dynsym. @addresses ascend.
 *
 * A symbol matches the addresses that it spans. One without a size, as assembly often has, matches
 * up to the next symbol or the end of its section: the caller should doubt those.
 */
void elf_symbols_match(const struct elf_file *file, const uint64_t *addresses, size_t count,
		       struct symbol_match *matches);

/* The index of the first of the ascending @addresses that is not below @address, or @count. */
size_t first_not_below(const uint64_t *addresses, size_t count, uint64_t address);

/*
 * Whether they differ at most in a clone's suffix, or in the variant of a constructor or
 * destructor.
 */
bool symbols_are_one_function(const char *a, const char *b);
