#include "daemon/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <sys/param.h>

#include "daemon/symbols/dwarf_search.h"

#define AT_GNU_DISCRIMINATOR 0x2136 /* libdw has no name for it */
#define MAX_BLOCK_DEPTH 64

/*
 * An address whose row of the line table is wanted. It is either one of the question's addresses,
 * which has a `place`, or the start of a function whose line is being estimated.
 */
struct probe {
	uint64_t address;
	struct place *place;
	uint32_t origin;
};

struct probes {
	ARRAY(struct probe) list;
	struct dwarf_search *search;
	struct unit_table *table;
};

static uint32_t string_add(struct dwarf_search *search, const char *text)
{
	size_t length = strnlen(text ?: "", MAX_SYMBOL_LENGTH + 1);

	if (!length || length > MAX_SYMBOL_LENGTH)
		return 0;

	uint32_t id = intern_add(&search->strings, text, length + 1);

	return search->strings.entries.items[id].offset * sizeof(*search->strings.words.items);
}

/*
 * Returns the line table of @unit, which may be in dwz's file. A split unit uses the table of its
 * skeleton.
 */
static struct unit_table *table_of(struct dwarf_search *search, Dwarf_CU *unit)
{
	const struct dwarf_file *file = search->file;
	Dwarf_Die top = search->unit_die;
	Dwarf_Attribute attribute;
	Dwarf_Word offset = UINT64_MAX;

	if (file->shared && DW(cu_getdwarf)(unit) == file->shared->dwarf)
		file = file->shared;
	if (DW(cu_getdwarf)(unit) == file->dwarf)
		DW(cu_die)(unit, &top, NULL, NULL, NULL, NULL, NULL, NULL);
	DW(formudata)(DW(attr)(&top, DW_AT_stmt_list, &attribute), &offset);

	uint64_t key[] = { file == search->file, offset };
	uint32_t id = intern_add(&search->table_keys, key, sizeof(key));

	if (id == search->tables.count) {
		struct unit_table *table = new_object(struct unit_table);

		table->lines = line_table_open(file, offset);
		table->folder = DW(formstring)(DW(attr)(&top, DW_AT_comp_dir, &attribute))
					?: die_string(&search->unit_die, DW_AT_comp_dir);
		table->paths = new_array(uint32_t, table->lines.files.count);
		array_append(&search->tables, table);
	}
	return search->tables.items[id];
}

static uint32_t path_add(struct dwarf_search *search, struct unit_table *table, uint64_t index)
{
	if (index >= table->lines.files.count)
		return 0;
	if (!table->paths[index]) {
		scoped_free char *path = line_table_path(&table->lines, index, table->folder);

		table->paths[index] = string_add(search, path);
	}
	return table->paths[index];
}

/* Adds the path of the file whose number is in the attribute @name of @die. */
static uint32_t die_path_add(struct dwarf_search *search, Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;

	if (DW(formudata)(DW(attr_integrate)(die, name, &attribute), &index))
		return 0;
	return path_add(search, table_of(search, attribute.cu), index);
}

static bool language_has_scopes(Dwarf_Die *die)
{
	Dwarf_Die top;
	int language = DW(diecu)(die, &top, NULL, NULL) ? DW(srclang)(&top) : -1;

	return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
	       language != DW_LANG_C11 && language != DW_LANG_Go;
}

static uint32_t origin_add(struct dwarf_search *search, Dwarf_Die *die)
{
	Dwarf_Die declaration = die_declaration(die), type;
	uint32_t id =
		intern_add(&search->declarations, &declaration.addr, sizeof(declaration.addr));
	bool has_scopes = language_has_scopes(die);

	if (id < search->origin_of_declaration.count)
		return search->origin_of_declaration.items[id];
	/* gcc gives the source position of a lambda only in the lambda's type. */
	if (!die_number(die, DW_AT_decl_line) && DW(hasattr)(&declaration, DW_AT_artificial) &&
	    dwarf_names_parent(&search->names, &declaration, &type))
		die = &type;

	struct origin origin = { .file = die_path_add(search, die, DW_AT_decl_file),
				 .line = die_number(die, DW_AT_decl_line) };

	origin.is_estimated = !origin.line;
	origin.shows_line = origin.line || has_scopes;
	array_append(&search->origins, origin);
	return array_append(&search->origin_of_declaration, search->origins.count - 1);
}

static void scope_describe(struct dwarf_search *search, struct scope *scope)
{
	Dwarf_Die *die = &scope->die;

	scope->function = string_add(search, die_linkage_name(die) ?: die_string(die, DW_AT_name));
	scope->origin = origin_add(search, die);
	if (!scope->outer)
		return;
	scope->call_file = die_path_add(search, die, DW_AT_call_file);
	scope->call_line = die_number(die, DW_AT_call_line);
	scope->call_column = die_number(die, DW_AT_call_column);
	scope->call_discriminator = die_number(die, AT_GNU_DISCRIMINATOR);
}

static struct origin *origin_of(const struct dwarf_search *search, uint32_t scope)
{
	return &search->origins.items[search->scopes.items[scope].origin];
}

/* If @origin has only an estimated line, lowers it to a line that is known to be in @origin. */
static void estimate_improve(struct origin *origin, uint32_t file, uint32_t line)
{
	if (!origin->is_estimated || !file || !line || (origin->line && file != origin->file))
		return;
	origin->file = file;
	origin->line = origin->line ? MIN(origin->line, line) : line;
}

/*
 * Improves the estimate of @origin with the calls that are inlined into @parent. Returns whether
 * one of those calls covers @address.
 */
static bool calls_examine(struct dwarf_search *search, Dwarf_Die *parent, struct origin *origin,
			  uint64_t address, unsigned int depth)
{
	bool is_covered = false;
	Dwarf_Die die;

	for (int end = DW(child)(parent, &die); !end; end = DW(siblingof)(&die, &die)) {
		if (DW(tag)(&die) == DW_TAG_lexical_block && depth < MAX_BLOCK_DEPTH)
			is_covered |= calls_examine(search, &die, origin, address, depth + 1);
		if (DW(tag)(&die) != DW_TAG_inlined_subroutine)
			continue;
		estimate_improve(origin, die_path_add(search, &die, DW_AT_call_file),
				 die_number(&die, DW_AT_call_line));
		is_covered |= DW(haspc)(&die, address) > 0;
	}
	return is_covered;
}

/*
 * With only line tables, LLVM gives a function neither scopes nor a source position, so only its
 * lines tell it from another function of the same name. The lines of its first instruction and of
 * its calls give an estimate that does not depend on where the samples fell.
 */
static void estimate_begin(struct probes *probes, uint32_t scope)
{
	struct dwarf_search *search = probes->search;
	Dwarf_Die *die = &search->scopes.items[scope].die;
	Dwarf_Addr base, start, end;

	if (origin_of(search, scope)->is_estimated && DW(ranges)(die, 0, &base, &start, &end) > 0 &&
	    !calls_examine(search, die, origin_of(search, scope), start, 0))
		array_append(&probes->list,
			     (struct probe){ .address = start,
					     .origin = search->scopes.items[scope].origin });
}

/* With only line tables, LLVM also leaves out the entry of a function that has nothing inlined. */
static void bare_functions_estimate(struct probes *probes)
{
	struct dwarf_search *search = probes->search;
	uint64_t start = 0;

	array_for_each(index, &search->members) {
		const struct source_query *query = &search->queries[*index];
		struct place *place = &search->places[*index];

		if (place->scope || !query->symbol_size)
			continue;
		if (take_replacing(start, query->symbol_start) != query->symbol_start || !start) {
			array_append(&probes->list,
				     (struct probe){ .address = start,
						     .origin = search->origins.count });
			array_append(&search->origins,
				     (struct origin){ .is_estimated = true,
						      .shows_line = language_has_scopes(
							      &search->unit_die) });
		}
		place->origin = search->origins.count - 1;
	}
}

/*
 * Returns how many lines after the start of @origin a row lies, or UINT32_MAX if the row cannot
 * belong to @origin.
 */
static uint64_t row_distance(struct probes *probes, const struct line_row *row,
			     const struct origin *origin)
{
	if (origin->is_estimated || row->line < origin->line ||
	    path_add(probes->search, probes->table, row->file) != origin->file)
		return UINT32_MAX;
	return row->line - origin->line;
}

static void row_found(void *context, size_t index, const struct line_row *row,
		      const struct line_row *first)
{
	struct probes *probes = context;
	struct dwarf_search *search = probes->search;
	struct probe *probe = &probes->list.items[index];
	struct place *place = probe->place;
	uint32_t file = path_add(search, probes->table, row->file);

	if (!place) {
		/* Only the first sequence counts, since any others belong to folded functions. */
		estimate_improve(&search->origins.items[take_replacing(probe->origin, 0)], file,
				 row->line);
		return;
	}

	/* The last row of the previous function extends over code that has no DWARF. */
	const struct source_query *query = &search->queries[place - search->places];

	if (!place->scope && query->symbol_size && row->address < query->symbol_start)
		return;

	/*
	 * Each of several folded functions has a sequence here. The right sequence is the one that
	 * starts nearest to the source of the function that was found.
	 */
	const struct scope *function = dwarf_outermost(search, place->scope);
	uint64_t distance = row_distance(probes, first, &search->origins.items[function->origin])
				    << 32 |
			    row_distance(probes, row, origin_of(search, place->scope));

	if (place->file && distance >= place->distance)
		return;
	place->file = file;
	place->line = row->line;
	place->column = row->column;
	place->discriminator = row->discriminator;
	place->distance = distance;
}

static int probe_compare(const void *left, const void *right)
{
	return COMPARE(((const struct probe *)left)->address,
		       ((const struct probe *)right)->address);
}

static void rows_find(struct probes *probes)
{
	struct dwarf_search *search = probes->search;

	array_for_each(index, &search->members)
		array_append(&probes->list, (struct probe){ .address = search->addresses[*index],
							    .place = &search->places[*index] });
	array_sort(&probes->list, probe_compare);

	scoped_free uint64_t *addresses = new_array(uint64_t, probes->list.count);

	for (size_t i = 0; i < probes->list.count; i++)
		addresses[i] = probes->list.items[i].address;
	line_table_search(&probes->table->lines,
			  &(struct line_search){ addresses, probes->list.count, search->code_start,
						 search->code_end, row_found, probes });
}

/* Searches the current unit, and returns how many of the addresses it holds. */
static size_t unit_search(struct dwarf_search *search, uint8_t type)
{
	dwarf_members_find(search);
	if (!search->members.count)
		return 0;

	size_t first_scope = search->scopes.count, found = 0;
	Dwarf_Die split, *top = &search->unit_die;

	/*
	 * Even without its .dwo, a skeleton has the lines, and from clang perhaps the inlined
	 * calls.
	 */
	if (type == DW_UT_skeleton && dwarf_file_split_unit(search->file, top, &split))
		top = &split;
	dwarf_scopes_find(search, top);

	scoped_free struct probes probes = { .search = search,
					     .table = table_of(search, search->unit_die.cu) };

	for (size_t i = first_scope; i < search->scopes.count; i++) {
		scope_describe(search, &search->scopes.items[i]);
		estimate_begin(&probes, i);
	}
	/* The rows of a skeleton may belong to inlined functions, and so give no estimate. */
	if (type == DW_UT_compile)
		bare_functions_estimate(&probes);
	rows_find(&probes);
	array_for_each(index, &search->members) {
		struct place *place = &search->places[*index];

		estimate_improve(origin_of(search, place->scope), place->file, place->line);
		/*
		 * If nothing was found, the unit's range was that of discarded code, and another
		 * unit may hold the address.
		 */
		if (!place->scope && !place->file)
			*place = (struct place){ 0 };
		found += place->unit != 0;
	}
	return found;
}

static uint32_t full_name_add(struct dwarf_search *search, struct scope *scope)
{
	struct origin *origin = &search->origins.items[scope->origin];
	Dwarf_Die top;

	if (take_replacing(origin->has_full_name, true) || die_linkage_name(&scope->die) ||
	    !language_has_scopes(&scope->die))
		return origin->full_name;

	/* An entry without a source position has no scopes either, so they are not sought. */
	scoped_free char *name =
		origin->is_estimated ? allocated(strdup(die_string(&scope->die, DW_AT_name) ?: ""))
				     : dwarf_names_full(&search->names, &scope->die);

	/* Rust's symbols name a generic function without its arguments, and so must its copies. */
	if (origin->is_estimated && DW(diecu)(&scope->die, &top, NULL, NULL) &&
	    DW(srclang)(&top) == DW_LANG_Rust)
		*strchrnul(name, '<') = '\0';
	return origin->full_name = string_add(search, name);
}

/*
 * Writes the frames of one address, and returns their number. Each function but the innermost gets
 * the position of its call of the next.
 */
static uint32_t frames_write(struct dwarf_search *search, size_t index, struct bytes *answer)
{
	const struct place *place = &search->places[index];
	struct source_frame frame = { .address_index = index,
				      .file = place->file,
				      .line = place->line,
				      .column = place->column,
				      .discriminator = place->discriminator };
	uint32_t next = place->scope, count = 0;

	do {
		struct scope *scope = &search->scopes.items[next];
		struct origin *origin =
			&search->origins.items[next ? scope->origin : place->origin];
		bool is_named_by_symbol = !scope->outer && !scope->overrides_symbol &&
					  search->queries[index].symbol_size;

		frame.function = scope->function;
		frame.full_name = next && !is_named_by_symbol ? full_name_add(search, scope) : 0;
		frame.defined_in = origin->file;
		frame.start_line = origin->shows_line ? origin->line : 0;
		if (next && !origin->number)
			origin->number = ++search->numbered_origins;
		frame.origin = origin->number;
		frame.overrides_symbol = scope->overrides_symbol;
		bytes_append(answer, &frame, sizeof(frame));
		count++;
		frame.file = scope->call_file;
		frame.line = scope->call_line;
		frame.column = scope->call_column;
		frame.discriminator = scope->call_discriminator;
		next = scope->outer;
	} while (next);
	return count;
}

static void answer_write(struct dwarf_search *search, struct bytes *answer)
{
	uint32_t frame_count = 0;

	array_extend(answer, sizeof(frame_count));
	for (size_t i = 0; i < search->count; i++) {
		if (search->places[i].unit)
			frame_count += frames_write(search, i, answer);
	}
	memcpy(answer->items, &frame_count, sizeof(frame_count));
	bytes_append(answer, search->strings.words.items,
		     search->strings.words.count * sizeof(*search->strings.words.items));
}

static void search_init(struct dwarf_search *search, const struct bytes *question)
{
	const uint64_t *count = (const uint64_t *)question->items;

	search->count = *count;
	search->queries = (const struct source_query *)(count + 1);
	search->symbol_names = (const char *)(search->queries + search->count);
	search->places = new_array(struct place, search->count);
	search->addresses = new_array(uint64_t, search->count);
	for (size_t i = 0; i < search->count; i++)
		search->addresses[i] = search->queries[i].address;
	search->code_start = UINT64_MAX;
	array_for_each(section, &search->file->file->sections) {
		if (section->sh_flags & SHF_EXECINSTR) {
			search->code_start = MIN(search->code_start, section->sh_addr);
			search->code_end =
				MAX(search->code_end, section->sh_addr + section->sh_size);
		}
	}
	array_append(&search->scopes, (struct scope){ 0 });
	array_append(&search->origins, (struct origin){ 0 });
	intern_add(&search->strings, "", 1);
}

static void search_deinit(struct dwarf_search *search)
{
	array_for_each(table, &search->tables) {
		line_table_deinit(&(*table)->lines);
		free((*table)->paths);
		free(*table);
	}
	free(search->tables.items);
	intern_deinit(&search->table_keys);
	intern_deinit(&search->declarations);
	intern_deinit(&search->strings);
	dwarf_names_deinit(&search->names);
	free(search->members.items);
	free(search->origins.items);
	free(search->origin_of_declaration.items);
	free(search->scopes.items);
	free(search->addresses);
	free(search->places);
	dwarf_file_close(search->file);
}

void dwarf_lines_find(int fd, const struct bytes *question, struct bytes *answer)
{
	scoped(search_deinit) struct dwarf_search search = { .file = dwarf_file_open(fd) };
	Dwarf_CU *unit = NULL;
	uint8_t type;

	if (!search.file)
		return;
	search_init(&search, question);
	for (size_t left = search.count;
	     left && !DW(get_units)(search.file->dwarf, unit, &unit, NULL, &type, &search.unit_die,
				    NULL);) {
		search.unit++;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			left -= unit_search(&search, type);
	}
	dwarf_folded_scopes_mark(&search);
	answer_write(&search, answer);
}
