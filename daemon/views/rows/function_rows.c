#include "daemon/views/rows/function_rows.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/symbols/elf_symbols.h"

/*
 * A crafted profile can give one long name to a million functions. Once the texts of all rows take
 * this many bytes, further qualified names are cut.
 */
#define MAX_NAMES_SIZE (256 << 20)
#define CUT_NAME_LENGTH 64

struct member {
	const struct function_copy *copy;
	uint32_t key; /* the value by which the current step divides */
};

/* A group holds copies that no step has divided so far. */
struct group {
	struct member *items;
	size_t count;
};

/* The values by which the steps so far have divided a group from the others. */
struct qualifiers {
	text_id parameters, program, file;
	bool has_more_programs;
	uint32_t line;
};

struct rows {
	struct function_copies *copies;
	struct intern *names;
	uint32_t *name_of_copy;
	/* The first id in `names` that belongs to a row of the current name. */
	size_t first_of_name;
};

static const char *text_of(const struct rows *rows, text_id id)
{
	return function_copies_text(rows->copies, id);
}

static int key_compare(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(a->copy->id, b->copy->id);
}

/* Removes the members with the first key from the sorted @rest, and returns them. */
static struct group run_take(struct group *rest)
{
	struct group run = { rest->items, 0 };

	while (run.count < rest->count && run.items[run.count].key == run.items[0].key)
		run.count++;
	rest->items += run.count;
	rest->count -= run.count;
	return run;
}

/* If @has_evidence, sorts @group by key. Otherwise makes every key 0, so that it stays one run. */
static void divide_if(struct group *group, bool has_evidence)
{
	if (has_evidence) {
		array_sort(group, key_compare);
		return;
	}
	array_for_each(member, group)
		member->key = 0;
}

/* Remembers the first value that came with each pair of keys. A zeroed struct is empty. */
struct firsts {
	struct intern keys;
	ARRAY(uint32_t) values;
};

static void firsts_deinit(struct firsts *firsts)
{
	intern_deinit(&firsts->keys);
	free(firsts->values.items);
}

static uint32_t first_value(struct firsts *firsts, uint32_t a, uint32_t b, uint32_t value)
{
	uint32_t key[] = { a, b }, id = intern_add(&firsts->keys, key, sizeof(key));

	if (id == firsts->values.count)
		array_append(&firsts->values, value);
	return firsts->values.items[id];
}

/* Tells whether two members have different keys, of which neither is 0. */
static bool keys_differ(const struct group *group)
{
	uint32_t seen = 0;

	array_for_each(member, group) {
		if (member->key && seen && member->key != seen)
			return true;
		seen = member->key ?: seen;
	}
	return false;
}

static char *qualified_name(const struct rows *rows, text_id name, struct qualifiers by)
{
	const char *parameters = text_of(rows, by.parameters);
	bool is_cut = intern_bytes(rows->names, 0) > MAX_NAMES_SIZE;
	/* If the parameters could not be demangled, the symbol is shown as a qualifier instead. */
	const char *parts[] = { *parameters == '(' ? "" : parameters, text_of(rows, by.program),
				text_of(rows, by.file) };
	char *text = NULL;
	size_t size, count = 0;
	FILE *out = allocated(open_memstream(&text, &size));

	fprintf(out, "%.*s", is_cut ? CUT_NAME_LENGTH : INT32_MAX, text_of(rows, name));
	fputs(is_cut ? "..." : *parameters == '(' ? parameters : "", out);
	for (size_t i = 0; i < 3 && !is_cut; i++) {
		if (*parts[i])
			fprintf(out, "%s%s%s", count++ ? ", " : " [", parts[i],
				i == 1 && by.has_more_programs ? " and others" : "");
	}
	if (by.line && by.file && count)
		fprintf(out, ":%" PRIu32, by.line);
	fputs(count ? "]" : "", out);
	fclose(out);
	return allocated(text);
}

static void row_add(struct rows *rows, struct group group, struct qualifiers by)
{
	text_id name = group.items[0].copy->name;
	bool is_plain = !by.parameters && !by.program && !by.file;
	scoped_free char *qualified = is_plain ? NULL : qualified_name(rows, name, by);
	const char *text = qualified ?: text_of(rows, name);
	size_t known = intern_count(rows->names);
	uint32_t id = intern_add_string(rows->names, text);

	/*
	 * Two rows of one name must have different texts, so the second is numbered. A row of
	 * another name with an equal text is shared, because the names in folded input already hold
	 * the qualifiers.
	 */
	if (id < known && id >= rows->first_of_name) {
		scoped_free char *numbered =
			string_format("%s #%zu", text, known - rows->first_of_name + 1);

		id = intern_add_string(rows->names, numbered);
	}
	array_for_each(member, &group)
		rows->name_of_copy[member->copy->id] = id;
}

/* The first lines of the functions that have one name in one build, in ascending order. */
struct build_lines {
	struct group members; /* each key is an index in `lines` */
	uint64_t *lines;
	size_t count;
};

static int line_compare(const void *left, const void *right)
{
	const struct function_copy *a = ((const struct member *)left)->copy;
	const struct function_copy *b = ((const struct member *)right)->copy;

	return COMPARE(a->first_line, b->first_line);
}

/*
 * Where DWARF has only line tables, a first line is an estimate, and copies of one function may
 * disagree on it. So copies whose lines overlap count as one function.
 */
static struct build_lines build_lines_find(struct group members, uint64_t *lines)
{
	struct build_lines build = { members, lines, 0 };
	uint32_t end = 0;

	array_sort(&members, line_compare);
	array_for_each(member, &members) {
		if (member->copy->first_line > end)
			lines[build.count++] = member->copy->first_line;
		end = MAX(end, member->copy->last_line);
		member->key = build.count - 1;
	}
	return build;
}

/*
 * Replaces each of @build's lines by the line of the same function in @model.
 *
 * Functions at equal lines are the same. Edits shift the other functions but seldom change their
 * order, so those between two equal lines pair up in order. But a profile lists only functions that
 * have samples. If the two builds have different numbers of functions in such a gap, the order
 * proves nothing, and the functions keep their own lines.
 */
static void lines_match(struct build_lines *build, const struct build_lines *model)
{
	size_t start = 0, model_start = 0;

	for (size_t end = 0; end <= build->count; end++) {
		bool is_last = end == build->count;
		size_t model_end =
			is_last ? model->count
				: first_not_below(model->lines, model->count, build->lines[end]);

		if (!is_last &&
		    (model_end == model->count || model->lines[model_end] != build->lines[end]))
			continue;
		if (end - start == model_end - model_start)
			memmove(build->lines + start, model->lines + model_start,
				(end - start) * sizeof(*build->lines));
		start = end + 1;
		model_start = model_end + 1;
	}
	array_for_each(member, &build->members)
		member->key = build->lines[member->key];
}

/* Sets each member's key to a line that stands for its function in all builds, or to 0. */
static void line_keys_set(struct group group)
{
	scoped_free uint64_t *lines = new_array(uint64_t, group.count);
	scoped_free ARRAY(struct build_lines) builds = { 0 };
	size_t model = 0;

	array_for_each(member, &group) {
		const struct function_copy *copy = member->copy;

		member->key = copy->first_line && copy->has_known_build ? copy->build + 1 : 0;
	}
	array_sort(&group, key_compare);
	for (struct group rest = group; rest.count;) {
		struct group run = run_take(&rest);

		if (!run.items[0].key)
			continue;
		array_append(&builds, build_lines_find(run, lines + (run.items - group.items)));
		if (builds.items[builds.count - 1].count > builds.items[model].count)
			model = builds.count - 1;
	}
	array_for_each(build, &builds)
		lines_match(build, &builds.items[model]);
}

static void divide_by_line(struct rows *rows, struct group group, struct qualifiers by)
{
	bool symbols_decide = true;

	/* A C++ symbol tells its function from all others in its file. */
	array_for_each(member, &group)
		symbols_decide &= member->copy->has_cxx_symbol;
	if (group.count == 1 || symbols_decide) {
		row_add(rows, group, by);
		return;
	}
	line_keys_set(group);
	divide_if(&group, keys_differ(&group));
	while (group.count) {
		struct group run = run_take(&group);
		struct qualifiers own = by;

		own.line = run.items[0].key;
		if (own.line && !own.file)
			own.file =
				function_copies_path_end(rows->copies, run.items[0].copy->file, 1);
		row_add(rows, run, own);
	}
}

/*
 * Tells whether one build has the name in two files. Files are compared by the members' keys, or by
 * their paths if @by_whole_path. A local and a global symbol also count as two files, except that
 * the clone of a global function is local too.
 */
static bool a_build_has_two_files(const struct group *group, bool by_whole_path)
{
	scoped(firsts_deinit) struct firsts firsts = { 0 };

	array_for_each(member, group) {
		const struct function_copy *copy = member->copy;
		enum file_kind kind = copy->file_kind;
		uint32_t file = by_whole_path ? copy->file : member->key;

		if (file && first_value(&firsts, copy->build, kind, file) != file)
			return true;
		if (!copy->is_clone && (kind == FILE_UNIT || kind == FILE_NONE) &&
		    first_value(&firsts, copy->build, FILE_KIND_COUNT, kind) != kind)
			return true;
	}
	return false;
}

/*
 * Tells whether one side has the name in two source files with different names, as two programs
 * that are both called a.out may have. Between the sides of a difference, a file may only have been
 * renamed.
 */
static bool a_side_has_two_files(const struct group *group)
{
	for (unsigned int side = ON_NEWER_SIDE; side <= ON_BASE_SIDE; side++) {
		uint32_t seen = 0;

		array_for_each(member, group) {
			if (!member->key || member->copy->file_kind != FILE_SOURCE ||
			    !(member->copy->sides & side))
				continue;
			if (seen && member->key != seen)
				return true;
			seen = member->key;
		}
	}
	return false;
}

/*
 * Divides by the last @parts parts of the paths, and then by more parts if one build still has two
 * files in a group.
 */
static void divide_by_file(struct rows *rows, struct group group, struct qualifiers by,
			   unsigned int parts)
{
	bool has_two_paths = a_build_has_two_files(&group, true), all_unique = true;

	array_for_each(member, &group)
		all_unique &= member->copy->has_unique_symbol;
	/*
	 * A unique symbol is one function in a build, even if its units know the file by different
	 * paths.
	 */
	if (group.count == 1 || parts > MAX_PATH_PARTS ||
	    (has_two_paths ? all_unique : parts > 1)) {
		divide_by_line(rows, group, by);
		return;
	}
	array_for_each(member, &group)
		member->key = function_copies_path_end(rows->copies, member->copy->file, parts);
	divide_if(&group, a_build_has_two_files(&group, false) ||
				  (parts == 1 && a_side_has_two_files(&group)));
	while (group.count) {
		struct group run = run_take(&group);
		struct qualifiers own = by;

		own.file = run.items[0].key ?: by.file;
		divide_by_file(rows, run, own, parts + 1);
	}
}

/* The programs of a group, joined where they have the same function. */
struct programs {
	struct intern ids;	 /* of their names */
	ARRAY(uint32_t) parents; /* a union-find forest */
};

static uint32_t program_root(struct programs *programs, text_id program)
{
	uint32_t id = intern_add(&programs->ids, &program, sizeof(program));

	if (id == programs->parents.count)
		array_append(&programs->parents, id);

	uint32_t *parents = programs->parents.items;

	while (parents[id] != id)
		id = parents[id] = parents[parents[id]];
	return id;
}

static void programs_join(struct programs *programs, text_id a, text_id b)
{
	uint32_t root_of_a = program_root(programs, a), root_of_b = program_root(programs, b);

	programs->parents.items[root_of_b] = root_of_a;
}

/*
 * Returns the program of @group that occurs only on @side of a difference, or 0 unless there is
 * exactly one such program.
 */
static text_id program_only_on(const struct group *group, uint8_t side)
{
	text_id found = 0;

	array_for_each(member, group) {
		const struct function_copy *copy = member->copy;

		if (!copy->program || copy->program_sides != side)
			continue;
		if (found && found != copy->program)
			return 0;
		found = copy->program;
	}
	return found;
}

/* glibc builds its loader from the sources of libc, so the two have many functions in common. */
static void loader_join(const struct rows *rows, struct programs *programs, text_id program)
{
	static const char libc[] = "libc.so";
	const char *name = text_of(rows, program);
	text_id id;

	if ((text_starts_with(name, "ld-linux") || !strcmp(name, "ld64.so")) &&
	    intern_find(&rows->copies->texts, libc, sizeof(libc), &id))
		programs_join(programs, id, program);
}

static void program_keys_set(const struct rows *rows, struct group group)
{
	struct programs programs = { 0 };
	scoped(firsts_deinit) struct firsts places = { 0 };
	text_id old = program_only_on(&group, ON_BASE_SIDE);
	text_id new = program_only_on(&group, ON_NEWER_SIDE);

	/* People compare ./before with ./after, so those two count as one program. */
	if (old && new)
		programs_join(&programs, new, old);
	/* A function of a header or a static library is compiled into several programs. */
	array_for_each(member, &group) {
		const struct function_copy *copy = member->copy;

		loader_join(rows, &programs, copy->program);
		if (copy->program && copy->first_line && *text_of(rows, copy->file) == '/')
			programs_join(
				&programs,
				first_value(&places, copy->file, copy->first_line, copy->program),
				copy->program);
	}
	array_for_each(member, &group) {
		text_id program = member->copy->program;

		member->key = program ? 1 + program_root(&programs, program) : 0;
	}
	intern_deinit(&programs.ids);
	free(programs.parents.items);
}

static void divide_by_program(struct rows *rows, struct group group, struct qualifiers by)
{
	program_keys_set(rows, group);
	divide_if(&group, keys_differ(&group));
	while (group.count) {
		struct group run = run_take(&group);
		struct qualifiers own = by;

		for (size_t i = 0; run.items[0].key && i < run.count; i++) {
			const struct function_copy *copy = run.items[i].copy;

			if (own.program && copy->program_sides == ON_BASE_SIDE)
				continue;
			own.has_more_programs |= own.program && own.program != copy->program;
			own.program = own.program ?: copy->program;
		}
		divide_by_file(rows, run, own, 1);
	}
}

/* Tells whether one build has both a C function and a C++ function of the name. */
static bool a_build_has_both_languages(const struct group *group)
{
	scoped(firsts_deinit) struct firsts firsts = { 0 };

	array_for_each(member, group) {
		const struct function_copy *copy = member->copy;
		uint32_t is_cxx = copy->parameters != 0;

		if ((is_cxx || copy->is_out_of_line) &&
		    first_value(&firsts, copy->build, 0, is_cxx) != is_cxx)
			return true;
	}
	return false;
}

static void divide_by_parameters(struct rows *rows, struct group group)
{
	array_for_each(member, &group)
		member->key = member->copy->parameters;
	divide_if(&group, keys_differ(&group) || a_build_has_both_languages(&group));
	while (group.count) {
		struct group run = run_take(&group);

		divide_by_program(rows, run, (struct qualifiers){ .parameters = run.items[0].key });
	}
}

uint32_t *function_rows_name(struct function_copies *copies, struct intern *names)
{
	struct rows rows = { copies, names, new_array(uint32_t, copies->list.count), 0 };
	scoped_free struct member *members = new_array(struct member, copies->list.count);
	struct group all = { members, 0 };

	array_for_each(copy, &copies->list)
		members[all.count++] = (struct member){ copy, copy->name };
	array_sort(&all, key_compare);
	while (all.count) {
		struct group group = run_take(&all);

		rows.first_of_name = intern_count(names);
		if (group.count == 1 || group.items[0].copy->is_placeholder)
			row_add(&rows, group, (struct qualifiers){ 0 });
		else
			divide_by_parameters(&rows, group);
	}
	return rows.name_of_copy;
}
