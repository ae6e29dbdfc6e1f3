#include "daemon/symbols/elf_symbols.h"

#include <sys/param.h>

#include "daemon/process/symbol_table.h"

/* Real symbols hardly overlap. This many matches for each address is plenty, and bounds the work.
 */
#define MATCHES_PER_ADDRESS 64
#define VERSION_HIDDEN 0x8000

/* Without the bit that marks Thumb code. */
static bool symbol_read(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
	if (!symbol_table_read(table, index, symbol))
		return false;
	if (table->file->header.e_machine == EM_ARM)
		symbol->st_value &= ~(uint64_t)1;
	return true;
}

/*
 * Of several names for one function, people know the one that is current, public and short:
 * free, rather than cfree@GLIBC_2.2.5, __libc_free or __GI___libc_free. Cuts the version off @name.
 */
static unsigned int obscurity(const struct symbol_table *table, size_t index,
			      const GElf_Sym *symbol, char *name)
{
	struct cursor versions = cursor_at(&table->versions, 2 * index);
	char *at = strchr(name, '@');
	bool obsolete = (cursor_uint(&versions, 2) & VERSION_HIDDEN) || (at && at[1] != '@');
	bool local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
	bool label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
	/* The underscore that starts a mangled name says nothing. */
	size_t underscores = strncmp(name, "_Z", 2) ? strspn(name, "_") : 0;

	if (at && at != name)
		*at = '\0';
	return label << 24 | local << 23 | obsolete << 22 |
	       (underscores < 3 ? underscores : 3) << 20 | strlen(name);
}

static bool is_better(const struct symbol_match *new, const struct symbol_match *old)
{
	if (!old->name)
		return true;
	if (!new->size != !old->size)
		return new->size;
	if (new->start != old->start)
		return new->start > old->start;
	if (new->obscurity != old->obscurity)
		return new->obscurity < old->obscurity;
	return strcmp(new->name, old->name) < 0;
}

static void match_offer(struct symbol_match *match, const struct symbol_match *candidate)
{
	if (!is_better(candidate, match))
		return;
	free(match->name);
	*match = *candidate;
	match->name = allocated(strdup(candidate->name));
}

size_t first_not_below(const uint64_t *addresses, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (addresses[middle] < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Offers symbol @index to those of the addresses that lie below @end. Returns how many did. */
static size_t symbol_offer(const struct symbol_table *table, size_t index, const GElf_Sym *symbol,
			   uint64_t end, const uint64_t *addresses, size_t count,
			   struct symbol_match *matches)
{
	if (!count || addresses[0] >= end)
		return 0;

	scoped_free char *name = elf_string(&table->names, symbol->st_name, MAX_SYMBOL_LENGTH);
	size_t offered = 0;

	if (!name || !*name)
		return 1;

	struct symbol_match candidate = { name, symbol->st_value, symbol->st_size,
					  obscurity(table, index, symbol, name) };

	for (; offered < count && addresses[offered] < end; offered++)
		match_offer(&matches[offered], &candidate);
	return offered;
}

/* @nearest[i] is the highest start of a symbol between address i and the one before. */
static void unsized_symbols_match(const struct symbol_table *table, const uint64_t *nearest,
				  const uint64_t *addresses, size_t count,
				  struct symbol_match *matches)
{
	size_t work = MATCHES_PER_ADDRESS * count;
	GElf_Sym symbol;

	for (size_t i = 0; i < table->count && work; i++) {
		if (!symbol_read(table, i, &symbol) || symbol.st_size)
			continue;

		size_t first = first_not_below(addresses, count, symbol.st_value), last = first + 1;
		const GElf_Shdr *section = &table->file->sections.items[symbol.st_shndx];

		if (first == count || nearest[first] != symbol.st_value)
			continue;
		while (last < count && !nearest[last])
			last++;
		work -= MIN(work, last - first);
		symbol_offer(table, i, &symbol, section->sh_addr + section->sh_size,
			     addresses + first, last - first, matches + first);
	}
}

static void table_match(const struct symbol_table *table, const uint64_t *addresses, size_t count,
			struct symbol_match *matches)
{
	scoped_free uint64_t *nearest = new_array(uint64_t, count);
	size_t work = MATCHES_PER_ADDRESS * count + table->count;
	bool any_unsized = false;
	GElf_Sym symbol;

	for (size_t i = 0; i < table->count && work; i++) {
		if (!symbol_read(table, i, &symbol))
			continue;

		size_t first = first_not_below(addresses, count, symbol.st_value);

		if (first == count)
			continue;
		nearest[first] = MAX(nearest[first], symbol.st_value);
		any_unsized |= !symbol.st_size;

		size_t offered = symbol_offer(table, i, &symbol, symbol.st_value + symbol.st_size,
					      addresses + first, count - first, matches + first);

		work -= MIN(work, offered);
	}
	if (any_unsized)
		unsized_symbols_match(table, nearest, addresses, count, matches);
}

void elf_symbols_match(const struct elf_file *file, const uint64_t *addresses, size_t count,
		       struct symbol_match *matches)
{
	struct symbol_table full = symbol_table_open(file, SHT_SYMTAB),
			    dynamic = symbol_table_open(file, SHT_DYNSYM);

	table_match(&full, addresses, count, matches);
	table_match(&dynamic, addresses, count, matches);
}
