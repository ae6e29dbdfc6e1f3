#include "daemon/views/rows/find_copies.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/profile/clone_suffix.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/elf_symbols.h"
#include "daemon/views/rows/demangle_copies.h"
#include "daemon/views/rows/join_copies.h"
#include "daemon/views/rows/programs.h"

struct finder {
	const struct profile *profile;
	struct function_copies *copies;
	const struct mapping_program *programs;
	/* For each of the profile's strings, these cache its text as a whole name and as a path. */
	text_id *whole_texts, *paths;
};

/*
 * Returns, for each location, the sides of a difference that it is on, or NULL if there is no base.
 * The caller frees the array.
 */
static uint8_t *location_sides(const struct profile *profile)
{
	scoped_free bool *is_base = profile_find_base(profile);

	if (!memchr(is_base, true, intern_count(&profile->label_sets)))
		return NULL;

	uint8_t *sides = new_array(uint8_t, intern_count(&profile->locations));

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		uint8_t side = is_base[sample->label_set] ? ON_BASE_SIDE : ON_NEWER_SIDE;

		for (size_t i = 0; i < sample->depth; i++)
			sides[sample->locations[i]] |= side;
	}
	return sides;
}

static void copies_list(struct function_copies *copies)
{
	const struct profile *profile = copies->profile;
	scoped_free uint8_t *sides = location_sides(profile);

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		for (size_t i = 0; i < location->line_count; i++) {
			const struct profile_line *line = &location->lines[i];
			const struct profile_function *function =
				profile_function(profile, line->function);

			if (!function->name && !function->system_name)
				continue;

			struct function_copy *copy =
				function_copies_add(copies, line->function, location->mapping);

			copy->sides |= sides ? sides[id] : ON_NEWER_SIDE;
			copy->is_out_of_line |= i + 1 == location->line_count;
			copy->last_line = MAX(copy->last_line, line->line);
			copy->has_line_before_start |=
				line->line && line->line < function->start_line;
		}
	}
}

/*
 * Adds a path without its "." and ".." parts, since each compilation unit may reach a header by
 * another path.
 */
static text_id path_add(struct finder *finder, string_id id)
{
	const char *path = short_string(finder->profile, id, PATH_MAX);
	char plain[PATH_MAX + 2];
	size_t length = 0;

	if (finder->paths[id])
		return finder->paths[id];
	for (const char *part = path; *(part += strspn(part, "/"));) {
		size_t size = strcspn(part, "/");

		if (size == 2 && !strncmp(part, "..", 2)) {
			while (length && plain[--length] != '/')
				;
		} else if (size != 1 || *part != '.') {
			plain[length++] = '/';
			memcpy(plain + length, part, size);
			length += size;
		}
		part += size;
	}
	if (!length)
		return 0;

	size_t start = *path != '/';

	return finder->paths[id] =
		       function_copies_add_text(finder->copies, plain + start, length - start);
}

/*
 * In a mangled symbol, an L before a name marks it as static. The same letters may also occur
 * within a name, but then the copy is only compared with more care.
 */
static bool may_have_internal_linkage(const char *symbol)
{
	for (const char *at = symbol; (at = strchr(at, 'L'));) {
		if (isdigit((unsigned char)*++at))
			return true;
	}
	return strstr(symbol, "_GLOBAL__N");
}

static void file_describe(struct finder *finder, struct function_copy *copy, const char *suffix)
{
	const struct profile_function *function = profile_function(finder->profile, copy->function);
	uint32_t mapping = copy->mapping;
	bool is_global = copy->defined_in && mapping != PROFILE_NO_MAPPING &&
			 copy->defined_in == profile_mapping(finder->profile, mapping)->path;
	bool is_gcc = text_starts_with(suffix, ".lto_priv.");

	/*
	 * Code without a line inherits the file of the code before it, so that file is no evidence.
	 */
	if (function->file && !is_global &&
	    (copy->defined_in || function->start_line || copy->last_line)) {
		copy->file = path_add(finder, copy->defined_in ?: function->file);
		/* Where DWARF has lines but no function, `defined_in` is from the symbol table. */
		copy->file_kind =
			copy->defined_in && copy->defined_in != function->file &&
					!function->start_line &&
					!strchr(function_copies_text(finder->copies, copy->file),
						'/')
				? FILE_UNIT
				: FILE_SOURCE;
		copy->first_line = function->start_line;
		if (copy->defined_in && copy->defined_in != function->file)
			copy->last_line = 0;
	} else if (is_gcc || text_starts_with(suffix, ".llvm.")) {
		const char *number = strchr(suffix + 1, '.') + 1;

		copy->file_kind = is_gcc ? FILE_GCC_NUMBER : FILE_LLVM_NUMBER;
		copy->file = function_copies_add_text(finder->copies, suffix + 1,
						      strchrnul(number, '.') - suffix - 1);
	} else if (copy->defined_in) {
		copy->file_kind = is_global ? FILE_NONE : FILE_UNIT;
		copy->file = is_global ? 0 : path_add(finder, copy->defined_in);
	}
	copy->last_line = MAX(copy->last_line, copy->first_line);
}

static text_id whole_name_add(struct finder *finder, string_id id)
{
	if (!finder->whole_texts[id])
		finder->whole_texts[id] = function_copies_add_string(
			finder->copies, profile_string(finder->profile, id));
	return finder->whole_texts[id];
}

static text_id name_add(struct finder *finder, string_id id, const struct mapping_program *module)
{
	const char *name = short_string(finder->profile, id, MAX_SYMBOL_LENGTH);
	size_t length = c_function_length(name);
	const char *suffix = name + length;
	/*
	 * In other languages, a.cold, a.avx2 and a.1 are ordinary names. Only a compiler's clone
	 * has both a word and a number, as in a.cold.1.
	 */
	bool is_surely_clone = false;

	for (const char *dot = suffix; *dot && (dot = strchr(dot + 1, '.'));)
		is_surely_clone |=
			!isdigit((unsigned char)suffix[1]) && isdigit((unsigned char)dot[1]);

	if (length && (module->has_symbols || is_surely_clone))
		return function_copies_add_text(finder->copies, name, length);
	return whole_name_add(finder, id);
}

static void copy_describe(struct finder *finder, struct function_copy *copy)
{
	const struct profile_function *function = profile_function(finder->profile, copy->function);
	const struct mapping_program *module =
		&finder->programs[program_index(finder->copies, copy)];
	string_id shown = function->name ?: function->system_name;
	const char *name = short_string(finder->profile, shown, MAX_SYMBOL_LENGTH);
	const char *symbol =
		short_string(finder->profile, function->system_name, MAX_SYMBOL_LENGTH);
	size_t length = clone_origin_length(symbol);

	copy->program = module->program;
	/* pprof drops `defined_in`, but a language's function has all its lines in one file. */
	copy->defined_in = module->is_language ? function->file : function->defined_in;
	copy->has_known_build = module->has_build_id || copy->defined_in;
	/* The two sides of a difference may be two builds at one path. */
	copy->build = module->build << 2 | (module->has_build_id ? 0 : copy->sides);
	/* A language's names are not symbols: Encoder.default is no clone, and _start no stub. */
	if (module->is_language) {
		copy->name = whole_name_add(finder, shown);
		copy->is_placeholder = *name == '[';
		file_describe(finder, copy, "");
		return;
	}
	copy->name = name_add(finder, shown, module);
	/*
	 * The linker and libc supply stubs and entry points, which are the same in every program.
	 */
	copy->is_placeholder = *name == '[' || strstr(name, "@plt") || !strcmp(name, "_start");
	copy->is_clone = symbol[length];
	if (looks_mangled(symbol)) {
		copy->symbol = function_copies_add_text(finder->copies, symbol, length);
		copy->has_cxx_symbol = !looks_like_rust(symbol);
		copy->has_unique_symbol =
			!copy->has_cxx_symbol || !may_have_internal_linkage(symbol);
	}
	file_describe(finder, copy, symbol + length);
}

static void program_sides_find(struct function_copies *copies)
{
	scoped_free uint8_t *sides = new_array(uint8_t, intern_count(&copies->texts));

	array_for_each(copy, &copies->list)
		sides[copy->program] |= copy->sides;
	array_for_each(copy, &copies->list)
		copy->program_sides = sides[copy->program];
}

static void copies_describe(struct function_copies *copies)
{
	size_t string_count = intern_count(&copies->profile->strings);
	scoped_free struct mapping_program *programs = programs_find(copies);
	scoped_free text_id *whole_texts = new_array(text_id, string_count);
	scoped_free text_id *paths = new_array(text_id, string_count);
	struct finder finder = { copies->profile, copies, programs, whole_texts, paths };

	array_for_each(copy, &copies->list)
		copy_describe(&finder, copy);
}

struct function_copies function_copies_find(const struct profile *profile, const char *row)
{
	struct function_copies copies = { .profile = profile };

	function_copies_add_text(&copies, "", 0);
	copies_list(&copies);
	copies_describe(&copies);
	function_copies_demangle(&copies, row);
	function_copies_join(&copies);
	program_sides_find(&copies);
	return copies;
}
