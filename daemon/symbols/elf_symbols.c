#include "daemon/symbols/elf_symbols.h"

#include <ctype.h>
#include <sys/param.h>

#include "daemon/binary/symbol_table.h"
#include "daemon/profile/clone_suffix.h"

/* Real symbols hardly overlap, so this limit only bounds the work for a crafted file. */
#define MATCHES_PER_ADDRESS 64
#define VERSION_HIDDEN 0x8000

/* The current symbol in a pass over a table. Starts as zeros. */
struct symbol {
	GElf_Sym entry;
	uint32_t unit_name; /* of the last STT_FILE, which comes before a unit's local symbols */
};

/* Returns false for a symbol that names no code. Clears the bit that marks Thumb code. */
static bool symbol_read(const struct symbol_table *table, size_t index, struct symbol *symbol)
{
	if (!symbol_table_read(table, index, &symbol->entry)) {
		if (GELF_ST_TYPE(symbol->entry.st_info) == STT_FILE)
			symbol->unit_name = symbol->entry.st_name;
		return false;
	}
	if (table->file->header.e_machine == EM_ARM)
		symbol->entry.st_value &= ~(uint64_t)1;
	return true;
}

/* Linkers make hidden symbols local too, but those are not static and may follow any STT_FILE. */
static struct span unit_of(const struct symbol_table *table, const struct symbol *symbol)
{
	if (!symbol->unit_name || GELF_ST_BIND(symbol->entry.st_info) != STB_LOCAL ||
	    GELF_ST_VISIBILITY(symbol->entry.st_other) != STV_DEFAULT)
		return (struct span){ 0 };
	return span_from(&table->names, table->names.address + symbol->unit_name);
}

bool symbols_are_one_function(const char *a, const char *b)
{
	size_t length = clone_origin_length(a), at = 0;

	if (length != clone_origin_length(b))
		return false;
	while (at < length && a[at] == b[at])
		at++;
	return at == length ||
	       (at > 2 && !strncmp(a, "_Z", 2) && strchr("CD", a[at - 1]) &&
		isdigit((unsigned char)a[at]) && !memcmp(a + at + 1, b + at + 1, length - at - 1));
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
	bool has_same_start = match->name && match->start == candidate->start;

	if (has_same_start && !match->is_shared && match->size && candidate->size)
		match->is_shared = !symbols_are_one_function(match->name, candidate->name);
	if (!is_better(candidate, match))
		return;

	bool is_shared = has_same_start && match->is_shared;

	free(match->name);
	*match = *candidate;
	match->is_shared = is_shared;
	match->name = allocated(strdup(candidate->name));
}

size_t first_not_below(const uint64_t *addresses, size_t count, uint64_t address)
{
	return first_index_where(i, count, addresses[i] >= address);
}

/* Offers symbol @index to the addresses that lie below @end, and returns how many there are. */
static size_t symbol_offer(const struct symbol_table *table, size_t index,
			   const struct symbol *symbol, uint64_t end, const uint64_t *addresses,
			   size_t count, struct symbol_match *matches)
{
	if (!count || addresses[0] >= end)
		return 0;

	scoped_free char *name =
		elf_string(&table->names, symbol->entry.st_name, MAX_SYMBOL_LENGTH);
	size_t offered = 0;

	if (!name || !*name)
		return 1;

	struct symbol_match candidate = {
		.name = name,
		.start = symbol->entry.st_value,
		.size = symbol->entry.st_size,
		.obscurity = obscurity(table, index, &symbol->entry, name),
		.unit = unit_of(table, symbol),
	};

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
	struct symbol symbol = { 0 };

	for (size_t i = 0; i < table->count && work; i++) {
		if (!symbol_read(table, i, &symbol) || symbol.entry.st_size)
			continue;

		size_t first = first_not_below(addresses, count, symbol.entry.st_value),
		       last = first + 1;
		const GElf_Shdr *section = &table->file->sections.items[symbol.entry.st_shndx];

		if (first == count || nearest[first] != symbol.entry.st_value)
			continue;
		while (last < count && !nearest[last])
			last++;
		work -= MIN(work, last - first);
		symbol_offer(table, i, &symbol, section->sh_addr + section->sh_size,
			     addresses + first, last - first, matches + first);
	}
}

/* Notes a place where matches may change. @next is the first address that is not below it. */
static void boundary_note(struct address_range *ranges, size_t count, size_t next,
			  uint64_t boundary)
{
	if (next < count)
		ranges[next].first = MAX(ranges[next].first, boundary);
	if (next > 0)
		ranges[next - 1].last = MIN(ranges[next - 1].last, boundary - 1);
}

static void symbol_bounds_note(const struct symbol_table *table, const GElf_Sym *symbol,
			       const uint64_t *addresses, size_t count, size_t first,
			       struct address_range *ranges)
{
	uint64_t end = symbol->st_value + symbol->st_size;

	if (!symbol->st_size) {
		const GElf_Shdr *section = &table->file->sections.items[symbol->st_shndx];

		end = section->sh_addr + section->sh_size;
	}
	boundary_note(ranges, count, first, symbol->st_value);
	if (end > symbol->st_value)
		boundary_note(ranges, count,
			      first + first_not_below(addresses + first, count - first, end), end);
}

static void table_match(const struct symbol_table *table, const uint64_t *addresses, size_t count,
			struct symbol_match *matches, struct address_range *ranges)
{
	scoped_free uint64_t *nearest = new_array(uint64_t, count);
	size_t work = MATCHES_PER_ADDRESS * count + table->count;
	bool any_unsized = false;
	struct symbol symbol = { 0 };

	for (size_t i = 0; i < table->count && work; i++) {
		if (!symbol_read(table, i, &symbol))
			continue;

		size_t first = first_not_below(addresses, count, symbol.entry.st_value);

		if (ranges)
			symbol_bounds_note(table, &symbol.entry, addresses, count, first, ranges);
		if (first == count)
			continue;
		nearest[first] = MAX(nearest[first], symbol.entry.st_value);
		any_unsized |= !symbol.entry.st_size;

		size_t offered = symbol_offer(table, i, &symbol,
					      symbol.entry.st_value + symbol.entry.st_size,
					      addresses + first, count - first, matches + first);

		work -= MIN(work, offered);
	}
	if (any_unsized)
		unsized_symbols_match(table, nearest, addresses, count, matches);
}

void elf_symbols_match(const struct elf_file *file, const uint64_t *addresses, size_t count,
		       struct symbol_match *matches, struct address_range *ranges)
{
	struct symbol_table full = symbol_table_open(file, SHT_SYMTAB),
			    dynamic = symbol_table_open(file, SHT_DYNSYM);

	table_match(&full, addresses, count, matches, ranges);
	table_match(&dynamic, addresses, count, matches, ranges);
	/* Only the two addresses next to a boundary have noted it. */
	for (size_t i = 1; ranges && i < count; i++) {
		ranges[i].first = MAX(ranges[i].first, ranges[i - 1].first);
		ranges[count - i - 1].last =
			MIN(ranges[count - i - 1].last, ranges[count - i].last);
	}
}
