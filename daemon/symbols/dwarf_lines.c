#include "daemon/symbols/dwarf_lines.h"

#include <dwarf.h>

#include "daemon/base/intern.h"
#include "daemon/symbols/dwarf_file.h"
#include "daemon/symbols/elf_symbols.h"
#include "daemon/symbols/source_lines.h"

#define MAX_DIE_DEPTH 1024

/* A function, or an inlined instance of one, that holds some of the addresses. */
struct scope {
	Dwarf_Die die;
	uint32_t outer; /* the scope that it is inlined into, or 0 */
	uint32_t depth;
	uint32_t function, start_line;
	struct source_frame call; /* where in the outer scope it is inlined */
};

struct place {
	uint32_t unit;	/* counted from 1 */
	uint32_t scope; /* the innermost so far, or 0 */
	struct source_frame position;
};

struct search {
	struct dwarf_file *file;
	const uint64_t *addresses;
	struct place *places;
	size_t count;
	uint64_t code_start;
	ARRAY(struct scope) scopes; /* the first stands for none */
	struct intern strings;

	/* The unit at hand. */
	uint32_t unit;
	Dwarf_Die unit_die;
	ARRAY(uint32_t) members; /* the indexes of its addresses */
	size_t without_function;
};

static uint32_t string_add(struct search *search, const char *text)
{
	size_t length = strnlen(text ?: "", MAX_SYMBOL_LENGTH + 1);

	if (!length || length > MAX_SYMBOL_LENGTH)
		return 0;

	uint32_t id = intern_add(&search->strings, text, length + 1);

	return search->strings.entries.items[id].offset * sizeof(*search->strings.words.items);
}

/* libdw has joined a file's name to its folder, which may in turn be relative to the unit's. */
static uint32_t path_add(struct search *search, const char *path)
{
	const char *folder =
		path && path[0] != '/' ? die_string(&search->unit_die, DW_AT_comp_dir) : NULL;
	size_t length = folder ? strlen(folder) : 0;

	if (!length || (!strncmp(path, folder, length) && path[length] == '/'))
		return string_add(search, path);

	scoped_free char *joined = string_format("%s/%s", folder, path);

	return string_add(search, joined);
}

/* Steps through the indexes of the addresses that a DIE covers. Starts with only `die` set. */
struct coverage {
	Dwarf_Die *die;
	ptrdiff_t next_range;
	Dwarf_Addr base, end;
	size_t index;
};

static bool coverage_next(const struct search *search, struct coverage *coverage)
{
	Dwarf_Addr start;

	coverage->index++;
	while (coverage->index >= search->count ||
	       search->addresses[coverage->index] >= coverage->end) {
		coverage->next_range = DW(ranges)(coverage->die, coverage->next_range,
						  &coverage->base, &start, &coverage->end);
		if (coverage->next_range <= 0)
			return false;
		/* Linkers leave the ranges of discarded code at about 0, where they may reach real
		 * code. */
		coverage->index =
			start < search->code_start
				? search->count
				: first_not_below(search->addresses, search->count, start);
	}
	return true;
}

/* Makes @die the scope of those addresses of @outer that it covers. Returns it, or 0 if there are
 * none. */
static uint32_t scope_enter(struct search *search, Dwarf_Die *die, uint32_t outer)
{
	uint32_t scope = 0, depth = search->scopes.items[outer].depth + 1;

	for (struct coverage at = { .die = die };
	     depth <= MAX_INLINE_DEPTH && coverage_next(search, &at);) {
		struct place *place = &search->places[at.index];

		if (place->unit != search->unit || place->scope != outer)
			continue;
		if (!scope) {
			scope = search->scopes.count;
			array_append(&search->scopes,
				     (struct scope){ .die = *die, .outer = outer, .depth = depth });
		}
		place->scope = scope;
		search->without_function -= !outer;
	}
	return scope;
}

static bool only_groups(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/*
 * Most functions stand in the unit or in a namespace. But a lambda or a nested function may stand
 * within a type or another function, whose ranges do not cover it: only a @thorough walk finds it.
 */
static void children_walk(struct search *search, Dwarf_Die *parent, uint32_t scope, bool thorough,
			  unsigned int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || DW(child)(parent, &die))
		return;
	do {
		int tag = DW(tag)(&die);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram)
			inner = scope_enter(search, &die, 0);
		else if (tag == DW_TAG_inlined_subroutine && scope)
			inner = scope_enter(search, &die, scope);
		if (thorough || (inner && inner != scope) || only_groups(tag))
			children_walk(search, &die, inner, thorough, depth + 1);
	} while ((scope || search->without_function) && !DW(siblingof)(&die, &die));
}

static void scope_describe(struct search *search, struct scope *scope)
{
	Dwarf_Die *die = &scope->die;
	Dwarf_Files *files;

	scope->function = string_add(search, die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name) ?: die_string(die, DW_AT_name));
	scope->start_line = die_number(die, DW_AT_decl_line);
	if (!scope->outer)
		return;
	scope->call.line = die_number(die, DW_AT_call_line);
	scope->call.column = die_number(die, DW_AT_call_column);
	if (DW(hasattr)(die, DW_AT_call_file) && !DW(getsrcfiles)(&search->unit_die, &files, NULL))
		scope->call.file = path_add(
			search, DW(filesrc)(files, die_number(die, DW_AT_call_file), NULL, NULL));
}

static void position_find(struct search *search, uint64_t address, struct source_frame *position)
{
	Dwarf_Line *row = DW(getsrc_die)(&search->unit_die, address);
	int line = 0, column = 0;

	if (!row)
		return;
	DW(lineno)(row, &line);
	DW(linecol)(row, &column);
	*position = (struct source_frame){ .file = path_add(search, DW(linesrc)(row, NULL, NULL)),
					   .line = line,
					   .column = column };
}

/* Returns how many addresses the unit at hand has. */
static size_t unit_search(struct search *search, uint8_t type)
{
	search->members.count = 0;
	for (struct coverage at = { .die = &search->unit_die }; coverage_next(search, &at);) {
		if (search->places[at.index].unit)
			continue;
		search->places[at.index].unit = search->unit;
		array_append(&search->members, at.index);
	}
	if (!search->members.count)
		return 0;

	size_t first_scope = search->scopes.count;
	Dwarf_Die split, *top = &search->unit_die;

	/* Without its .dwo, a skeleton still has the lines, and from clang perhaps the inlining. */
	if (type == DW_UT_skeleton && dwarf_file_split_unit(search->file, top, &split))
		top = &split;
	search->without_function = search->members.count;
	children_walk(search, top, 0, false, 0);
	if (search->without_function)
		children_walk(search, top, 0, true, 0);

	for (size_t i = first_scope; i < search->scopes.count; i++)
		scope_describe(search, &search->scopes.items[i]);
	array_for_each(index, &search->members)
		position_find(search, search->addresses[*index], &search->places[*index].position);
	return search->members.count;
}

/* Each function but the innermost is at the place where it calls the next. */
static void answer_write(const struct search *search, struct bytes *answer)
{
	uint32_t frame_count = 0;

	array_extend(answer, sizeof(frame_count));
	for (size_t i = 0; i < search->count; i++) {
		struct source_frame frame = search->places[i].position;
		uint32_t next = search->places[i].scope;

		if (!next && !frame.file)
			continue;
		do {
			const struct scope *scope = &search->scopes.items[next];

			frame.address_index = i;
			frame.function = scope->function;
			frame.start_line = scope->start_line;
			bytes_append(answer, &frame, sizeof(frame));
			frame_count++;
			frame = scope->call;
			next = scope->outer;
		} while (next);
	}
	memcpy(answer->items, &frame_count, sizeof(frame_count));
	bytes_append(answer, search->strings.words.items,
		     search->strings.words.count * sizeof(*search->strings.words.items));
}

static uint64_t code_start(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX;

	array_for_each(section, &file->sections) {
		if ((section->sh_flags & SHF_EXECINSTR) && section->sh_addr < start)
			start = section->sh_addr;
	}
	return start;
}

void dwarf_lines_find(int fd, const uint64_t *addresses, size_t count, struct bytes *answer)
{
	struct dwarf_file *file = dwarf_file_open(fd);

	if (!file)
		return;

	scoped_free struct place *places = new_array(struct place, count);
	struct search search = { .file = file,
				 .addresses = addresses,
				 .places = places,
				 .count = count,
				 .code_start = code_start(file->file) };
	Dwarf_CU *unit = NULL;
	uint8_t type;

	array_append(&search.scopes, (struct scope){ 0 });
	intern_add(&search.strings, "", 1);
	while (count &&
	       !DW(get_units)(file->dwarf, unit, &unit, NULL, &type, &search.unit_die, NULL)) {
		search.unit++;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			count -= unit_search(&search, type);
	}
	answer_write(&search, answer);
	intern_deinit(&search.strings);
	free(search.members.items);
	free(search.scopes.items);
	dwarf_file_close(file);
}
