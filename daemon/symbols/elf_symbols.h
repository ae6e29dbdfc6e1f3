/*
 * Names addresses from ELF symbol tables.
 *
 * A profile has far fewer addresses than a file has symbols. So the addresses are sorted, and one
 * pass over the symbols names them all, without an index.
 */
#pragma once

#include "daemon/binary/elf_file.h"

#define MAX_SYMBOL_LENGTH (16 << 10)

struct symbol_match {
	char *name; /* owned, and without a version; NULL while nothing matches */
	uint64_t start, size;
	/* For a static function, this starts with the name of the file that was compiled. */
	struct span unit;
	unsigned int obscurity; /* of several aliases, the one with the lowest is chosen */
	/* Another symbol has the same code: an alias, or a function that was folded into this. */
	bool is_shared;
};

/* Both ends belong to the range. */
struct address_range {
	uint64_t first, last;
};

/*
 * Improves each of @matches with the symbols of @file's .symtab and .dynsym. @addresses ascend.
 *
 * A symbol matches the addresses that it spans. One without a size, as assembly often has, matches
 * up to the next symbol or the end of its section, and the caller should verify such a match.
 *
 * If @ranges is not NULL, this also narrows the range around each address until no symbol starts or
 * ends within it. All addresses of the range then have the same match.
 */
void elf_symbols_match(const struct elf_file *file, const uint64_t *addresses, size_t count,
		       struct symbol_match *matches, struct address_range *ranges);

/* The index of the first of the ascending @addresses that is not below @address, or @count. */
size_t first_not_below(const uint64_t *addresses, size_t count, uint64_t address);

/*
 * Whether two symbols differ at most in the suffix of a clone, or in the variant of a constructor
 * or destructor.
 */
bool symbols_are_one_function(const char *a, const char *b);
