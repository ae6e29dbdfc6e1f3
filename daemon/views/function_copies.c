#include "daemon/views/function_copies.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/profile/clone_suffix.h"
#include "daemon/profile/difference.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/elf_symbols.h"

struct copy_key {
	uint32_t function, mapping;
};

/* A mapping's facts. The last one stands for locations that have no mapping. */
struct module_facts {
	text_id program;
	text_id path; /* of its build's first mapping; 0 if its name alone identifies the program */
	uint32_t build;
	uint8_t sides;
	bool has_build_id;
	bool has_symbols; /* its names are those of C, C++ or Rust symbols, and so may be clones */
};

struct finder {
	const struct profile *profile;
	struct function_copies *copies;
	struct module_facts *modules;
	/* For each of the profile's strings, its text once it has been a name, or a path. */
	text_id *whole_texts, *paths;
	struct dwarf_worker reader;
};

static text_id text_add(struct finder *finder, const char *text, size_t length)
{
	scoped_free char *copy = allocated(strndup(text, length));

	return intern_add(&finder->copies->texts, copy, strlen(copy) + 1);
}

static text_id whole_text_add(struct finder *finder, const char *text)
{
	return text_add(finder, text, strlen(text));
}

static const char *text_of(const struct finder *finder, text_id id)
{
	return function_copies_text(finder->copies, id);
}

/* Longer strings come from no compiler. They are only compared, so that each costs the same. */
static const char *short_string(const struct finder *finder, string_id id, size_t limit)
{
	return intern_size(&finder->profile->strings, id) > limit + 1
		       ? ""
		       : profile_string(finder->profile, id);
}

static const struct copy_key *key_of(const struct finder *finder, const struct function_copy *copy)
{
	return intern_key(&finder->copies->keys, copy->id);
}

static const struct profile_function *function_of(const struct finder *finder,
						  const struct function_copy *copy)
{
	return profile_function(finder->profile, key_of(finder, copy)->function);
}

static struct module_facts *module_of(const struct finder *finder, uint32_t mapping)
{
	return &finder->modules[MIN(mapping, intern_count(&finder->profile->mappings))];
}

/* "libz.so" for /lib/libz.so.1.3, and "kernel" for [kernel.kallsyms]. */
static text_id program_name(struct finder *finder, const char *path)
{
	const char *name = basename(path), *version = strstr(name, ".so.");

	if (*path == '[')
		return text_add(finder, path + 1, strcspn(path + 1, ".]"));
	if (version)
		return text_add(finder, name, version + strlen(".so") - name);
	return text_add(finder, name, (strstr(name, " (deleted)") ?: strchr(name, 0)) - name);
}

/* A library that has a version in its name is the same library in every folder. */
static text_id program_path(struct finder *finder, const char *path)
{
	if (*path != '/' || strstr(basename(path), ".so."))
		return 0;
	return text_add(finder, path,
			(strstr(basename(path), " (deleted)") ?: strchr(path, 0)) - path);
}

static void modules_describe(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	scoped(intern_deinit) struct intern builds = { 0 };
	scoped_free text_id *programs = new_array(text_id, intern_count(&profile->mappings));
	scoped_free text_id *paths = new_array(text_id, intern_count(&profile->mappings));

	for (size_t id = 0; id < intern_count(&profile->mappings); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);
		const char *path = short_string(finder, mapping->path, PATH_MAX);
		uint64_t key[] = { mapping->build_id, mapping->build_id ? 0 : mapping->path,
				   mapping->build_id ? 0 : mapping->limit - mapping->start };
		uint32_t build = intern_add(&builds, key, sizeof(key));

		/* Copies of a file under other names are still one program. */
		if (!programs[build]) {
			programs[build] = program_name(finder, path);
			paths[build] = program_path(finder, path);
		}
		finder->modules[id] = (struct module_facts){
			.program = programs[build],
			.path = paths[build],
			.build = build + 1,
			.has_build_id = mapping->build_id,
			.has_symbols = *path && !strstr(path, "[anon") && !strstr(path, "//anon") &&
				       !strstr(path, "/tmp/perf-"),
		};
	}
}

/* For each location, the sides of a difference that it is on. NULL if there is no base. */
static uint8_t *location_sides(const struct profile *profile)
{
	scoped_free bool *is_base = profile_find_base(profile);

	if (!memchr(is_base, true, intern_count(&profile->label_sets)))
		return NULL;

	uint8_t *sides = new_array(uint8_t, intern_count(&profile->locations));

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		uint8_t side = is_base[sample->label_set] ? SIDE_BASE : SIDE_CURRENT;

		for (size_t i = 0; i < sample->depth; i++)
			sides[sample->locations[i]] |= side;
	}
	return sides;
}

static void copies_list(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	struct function_copies *copies = finder->copies;
	scoped_free uint8_t *sides = location_sides(profile);

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		for (size_t i = 0; i < location->line_count; i++) {
			struct copy_key key = { location->lines[i].function, location->mapping };
			const struct profile_function *function =
				profile_function(profile, key.function);

			if (!function->name && !function->system_name)
				continue;

			uint32_t index = intern_add(&copies->keys, &key, sizeof(key));

			if (index == copies->list.count)
				array_append(&copies->list, (struct function_copy){ .id = index });

			struct function_copy *copy = &copies->list.items[index];

			copy->sides |= sides ? sides[id] : SIDE_CURRENT;
			module_of(finder, key.mapping)->sides |= copy->sides;
			copy->is_out_of_line |= i + 1 == location->line_count;
			copy->last_line = MAX(copy->last_line, location->lines[i].line);
			/* Every Go program has these, and Go's main.cold is no clone of main. */
			if (!strncmp(profile_string(profile, function->name), "runtime.", 8))
				module_of(finder, key.mapping)->has_symbols = false;
		}
	}
}

/* Only a merge has a span. The daemon's intervals fill theirs, as parts of one recording. */
static bool is_one_recording(const struct profile *profile)
{
	uint64_t span = profile->account.end - profile->account.start;
	uint64_t duration = profile->duration;

	return !profile->account.start || MAX(span, duration) - MIN(span, duration) <= span / 1000;
}

/* For each text, whether one side has two paths whose programs have that name. To be freed. */
static bool *namesakes_find(const struct finder *finder)
{
	size_t count = intern_count(&finder->copies->texts);
	bool *is_shared = new_array(bool, count);

	for (unsigned int side = SIDE_CURRENT; side <= SIDE_BASE; side++) {
		scoped_free text_id *paths = new_array(text_id, count);

		for (size_t id = 0; id < intern_count(&finder->profile->mappings); id++) {
			const struct module_facts *module = &finder->modules[id];
			text_id *path = &paths[module->program];

			if (!module->path || !(module->sides & side))
				continue;
			*path = *path ?: module->path;
			is_shared[module->program] |= *path != module->path;
		}
	}
	return is_shared;
}

/*
 * Files of one recording that differ in both path and build id are different programs, even if both
 * are called a.out. Each gets as much of its path as tells it from the others on its side, and no
 * more, so that /old/a/a.out still pairs with /new/a/a.out. In a merge they may be two builds.
 */
static void namesakes_qualify(struct finder *finder)
{
	bool has_changed = is_one_recording(finder->profile);

	for (unsigned int parts = 2; has_changed && parts <= MAX_PATH_PARTS; parts++) {
		scoped_free bool *is_shared = namesakes_find(finder);

		has_changed = false;
		for (size_t id = 0; id < intern_count(&finder->profile->mappings); id++) {
			struct module_facts *module = &finder->modules[id];

			if (!module->path || !is_shared[module->program])
				continue;
			module->program =
				function_copies_path_end(finder->copies, module->path, parts);
			has_changed = true;
		}
	}
}

/* Without "." and "..", since each unit may reach a header by another path. */
static text_id path_add(struct finder *finder, string_id id)
{
	const char *path = short_string(finder, id, PATH_MAX);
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

	return finder->paths[id] = text_add(finder, plain + start, length - start);
}

/* An L before a name marks it as static. The same letters within a name do no harm. */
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
	const struct profile_function *function = function_of(finder, copy);
	uint32_t mapping = key_of(finder, copy)->mapping;
	bool is_global = function->defined_in && mapping != PROFILE_NO_MAPPING &&
			 function->defined_in == profile_mapping(finder->profile, mapping)->path;
	bool is_gcc = !strncmp(suffix, ".lto_priv.", strlen(".lto_priv."));

	/* Code that has no line keeps the file of the code before it, which says nothing. */
	if (function->file && !is_global &&
	    (function->defined_in || function->start_line || copy->last_line)) {
		copy->file = path_add(finder, function->defined_in ?: function->file);
		/* Where DWARF has lines but no function, `defined_in` is from the symbol table. */
		copy->file_kind = function->defined_in && function->defined_in != function->file &&
						  !function->start_line &&
						  !strchr(text_of(finder, copy->file), '/')
					  ? FILE_UNIT
					  : FILE_SOURCE;
		copy->first_line = function->start_line;
		if (function->defined_in && function->defined_in != function->file)
			copy->last_line = 0;
	} else if (is_gcc || !strncmp(suffix, ".llvm.", strlen(".llvm."))) {
		const char *number = strchr(suffix + 1, '.') + 1;

		copy->file_kind = is_gcc ? FILE_GCC_NUMBER : FILE_LLVM_NUMBER;
		copy->file = text_add(finder, suffix + 1, strchrnul(number, '.') - suffix - 1);
	} else if (function->defined_in) {
		copy->file_kind = is_global ? FILE_NONE : FILE_UNIT;
		copy->file = is_global ? 0 : path_add(finder, function->defined_in);
	}
	copy->last_line = MAX(copy->last_line, copy->first_line);
}

static text_id name_add(struct finder *finder, string_id id, const struct module_facts *module)
{
	const char *name = short_string(finder, id, MAX_SYMBOL_LENGTH);
	size_t length = c_function_length(name);
	const char *suffix = name + length;
	/* In other languages, a.cold, a.avx2 and a.1 are names. Only compilers write a.cold.1. */
	bool is_unmistakable = false;

	for (const char *dot = suffix; *dot && (dot = strchr(dot + 1, '.'));)
		is_unmistakable |=
			!isdigit((unsigned char)suffix[1]) && isdigit((unsigned char)dot[1]);

	if (length && (module->has_symbols || is_unmistakable))
		return text_add(finder, name, length);
	if (!finder->whole_texts[id])
		finder->whole_texts[id] =
			whole_text_add(finder, profile_string(finder->profile, id));
	return finder->whole_texts[id];
}

static void copy_describe(struct finder *finder, struct function_copy *copy)
{
	const struct profile_function *function = function_of(finder, copy);
	const struct module_facts *module = module_of(finder, key_of(finder, copy)->mapping);
	string_id shown = function->name ?: function->system_name;
	const char *name = short_string(finder, shown, MAX_SYMBOL_LENGTH);
	const char *symbol = short_string(finder, function->system_name, MAX_SYMBOL_LENGTH);
	size_t length = clone_origin_length(symbol);

	copy->name = name_add(finder, shown, module);
	/*
	 * Stubs and entry points come from the linker and libc, and are the same in every program.
	 */
	copy->is_placeholder = *name == '[' || strstr(name, "@plt") || !strcmp(name, "_start");
	copy->is_clone = symbol[length];
	copy->program = module->program;
	copy->has_known_build = module->has_build_id || function->defined_in;
	/* The two sides of a difference may be two builds at one path. */
	copy->build = module->build << 2 | (module->has_build_id ? 0 : copy->sides);
	if (looks_mangled(symbol)) {
		copy->symbol = text_add(finder, symbol, length);
		copy->has_cxx_symbol = !looks_like_rust(symbol);
		copy->has_unique_symbol =
			!copy->has_cxx_symbol || !may_have_internal_linkage(symbol);
	}
	file_describe(finder, copy, symbol + length);
}

/*
 * Asks the reader about the symbols of the copies that are @wanted. For each text that is such a
 * symbol, returns the reader's answer, or 0.
 */
static text_id *symbols_convert(struct finder *finder, enum message_kind kind, const bool *wanted)
{
	text_id *answers = new_array(text_id, intern_count(&finder->copies->texts));
	scoped(intern_deinit) struct intern asked = { 0 };
	scoped_free struct bytes question = { 0 };
	scoped_free struct bytes answer = { 0 };

	array_for_each(copy, &finder->copies->list) {
		size_t known = intern_count(&asked);

		if (wanted[copy->id] && intern_add(&asked, &copy->symbol, sizeof(text_id)) == known)
			bytes_append(&question, text_of(finder, copy->symbol),
				     intern_size(&finder->copies->texts, copy->symbol));
	}
	if (!question.count ||
	    !dwarf_worker_ask_about_profile(&finder->reader, kind, bytes_span(&question), &answer))
		return answers;

	struct span texts = bytes_span(&answer);
	size_t next = 0;

	for (size_t i = 0; i < intern_count(&asked); i++) {
		scoped_free char *text = elf_string(&texts, next, MAX_SYMBOL_LENGTH);

		if (!text)
			break;
		answers[*(const text_id *)intern_key(&asked, i)] = whole_text_add(finder, text);
		next += strlen(text) + 1;
	}
	return answers;
}

/* A profile's producer may have left names mangled that we can read. */
static void names_demangle(struct finder *finder)
{
	scoped_free bool *wanted = new_array(bool, finder->copies->list.count);

	array_for_each(copy, &finder->copies->list)
		wanted[copy->id] = copy->symbol && looks_mangled(text_of(finder, copy->name));

	scoped_free text_id *names = symbols_convert(finder, MESSAGE_DEMANGLE, wanted);

	array_for_each(copy, &finder->copies->list) {
		if (wanted[copy->id] && names[copy->symbol])
			copy->name = names[copy->symbol];
	}
}

/* Finds parameters only where a name has several symbols, so that most reports need no reader. */
static void parameters_find(struct finder *finder, const char *row)
{
	struct function_copies *copies = finder->copies;
	scoped_free struct name_use {
		text_id symbol;
		bool is_seen, is_overloaded;
	} *uses = new_array(struct name_use, intern_count(&copies->texts));
	scoped_free bool *wanted = new_array(bool, copies->list.count);

	array_for_each(copy, &copies->list) {
		struct name_use *use = &uses[copy->name];

		if (copy->is_placeholder || (!copy->symbol && !copy->is_out_of_line))
			continue;
		use->is_overloaded |= use->is_seen && use->symbol != copy->symbol;
		use->is_seen = true;
		use->symbol = copy->symbol;
	}
	array_for_each(copy, &copies->list) {
		size_t length = intern_size(&copies->texts, copy->name) - 1;
		bool is_in_row = row && !strncmp(row, text_of(finder, copy->name), length);

		wanted[copy->id] =
			(uses[copy->name].is_overloaded || is_in_row) && copy->has_cxx_symbol;
	}

	scoped_free text_id *parameters = symbols_convert(finder, MESSAGE_PARAMETERS, wanted);

	array_for_each(copy, &copies->list) {
		/* Names that were cut may differ in what is missing. */
		bool is_cut = intern_size(&copies->texts, copy->name) > MAX_DEMANGLED_LENGTH + 1;

		if (wanted[copy->id])
			copy->parameters =
				is_cut ? copy->symbol : parameters[copy->symbol] ?: copy->symbol;
	}
}

static const char *extension(const struct finder *finder, text_id path)
{
	return strrchr(text_of(finder, path), '.') ?: "";
}

/*
 * Without `defined_in`, a function that has lines in several files, as a parser from bison has,
 * seems to be defined in each. Such copies start at the same line, but their files are of different
 * types.
 */
static void included_lines_join(struct finder *finder)
{
	scoped(intern_deinit) struct intern places = { 0 };
	scoped_free text_id *first_files = new_array(text_id, finder->copies->list.count);

	array_for_each(copy, &finder->copies->list) {
		if (!copy->first_line || function_of(finder, copy)->defined_in)
			continue;

		uint32_t key[] = { copy->name, copy->build, copy->first_line };
		uint32_t place = intern_add(&places, key, sizeof(key));

		first_files[place] = first_files[place] ?: copy->file;
		if (strcmp(extension(finder, copy->file), extension(finder, first_files[place])) !=
		    0) {
			copy->file = first_files[place];
			copy->last_line = copy->first_line;
		}
	}
}

/* The last part of a name. Rust's DWARF numbers its closures, and its symbols may not. */
static text_id own_name(struct finder *finder, text_id name)
{
	const char *text = text_of(finder, name);

	for (const char *scope; (scope = strstr(text, "::"));)
		text = scope + 2;
	return whole_text_add(finder, *text == '{' ? "{" : text);
}

/* Whether @name, from DWARF without a linkage name, can be another spelling of @symbol's. */
static bool may_spell(const struct finder *finder, text_id name, const struct function_copy *symbol)
{
	const char *text = text_of(finder, name);

	if (name == symbol->name)
		return true;
	/* The instances of a template are all at one line, so the line cannot choose among them. */
	if (strchr(text, '<') ||
	    (strchr(text_of(finder, symbol->name), '<') && symbol->has_cxx_symbol))
		return false;
	return !strstr(text, "::") || strchr(text, '{');
}

/* A copy at its place in the source. */
struct placed_copy {
	uint32_t function[3]; /* the last part of its name, its build and its file */
	struct function_copy *copy;
};

/* By place, and at one place those with a symbol first. */
static int placed_compare(const void *left, const void *right)
{
	const struct placed_copy *a = left, *b = right;

	return memcmp(a->function, b->function, sizeof(a->function))
		?: COMPARE(a->copy->first_line, b->copy->first_line)
		?: COMPARE(!a->copy->symbol, !b->copy->symbol);
}

/* An estimated first line may be any line of its function. But a closure may be within another. */
static bool is_at_place_of(const struct finder *finder, const struct placed_copy *item,
			   const struct placed_copy *lender)
{
	const char *name = text_of(finder, item->function[0]);
	bool may_nest = *name == '{' || !strcmp(name, "operator()");

	return !memcmp(item->function, lender->function, sizeof(item->function)) &&
	       item->copy->first_line <=
		       (may_nest ? lender->copy->first_line : lender->copy->last_line);
}

/* Gives inlined copies that have no symbol that of the function which is at the same place. */
static void symbols_lend(struct finder *finder)
{
	scoped_free ARRAY(struct placed_copy) list = { 0 };
	const struct placed_copy *lender = NULL;
	bool has_rival = false;

	array_for_each(copy, &finder->copies->list) {
		if (copy->first_line &&
		    intern_size(&finder->copies->texts, copy->name) <= MAX_SYMBOL_LENGTH)
			array_append(&list, (struct placed_copy){ { own_name(finder, copy->name),
								    copy->build, copy->file },
								  copy });
	}
	array_sort(&list, placed_compare);
	array_for_each(item, &list) {
		struct function_copy *copy = item->copy;
		const struct function_copy *known =
			lender && is_at_place_of(finder, item, lender) ? lender->copy : NULL;

		if (copy->symbol && known && known->first_line == copy->first_line) {
			has_rival |=
				copy->name != known->name || copy->parameters != known->parameters;
			lender = copy->last_line > known->last_line ? item : lender;
		} else if (copy->symbol) {
			lender = item;
			has_rival = false;
		} else if (known && !has_rival && may_spell(finder, copy->name, known)) {
			copy->name = known->name;
			copy->symbol = known->symbol;
			copy->parameters = known->parameters;
			copy->has_cxx_symbol = known->has_cxx_symbol;
			copy->has_unique_symbol = known->has_unique_symbol;
		}
	}
}

static void program_sides_find(struct function_copies *copies)
{
	scoped_free uint8_t *sides = new_array(uint8_t, intern_count(&copies->texts));

	array_for_each(copy, &copies->list)
		sides[copy->program] |= copy->sides;
	array_for_each(copy, &copies->list)
		copy->program_sides = sides[copy->program];
}

struct function_copies function_copies_find(const struct profile *profile, const char *row)
{
	struct function_copies copies = { 0 };
	scoped_free struct module_facts *modules =
		new_array(struct module_facts, intern_count(&profile->mappings) + 1);
	scoped_free text_id *whole_texts = new_array(text_id, intern_count(&profile->strings));
	scoped_free text_id *paths = new_array(text_id, intern_count(&profile->strings));
	struct finder finder = { profile, &copies, modules, whole_texts, paths, { 0 } };

	text_add(&finder, "", 0);
	modules_describe(&finder);
	copies_list(&finder);
	namesakes_qualify(&finder);
	array_for_each(copy, &copies.list)
		copy_describe(&finder, copy);
	names_demangle(&finder);
	parameters_find(&finder, row);
	dwarf_worker_stop(&finder.reader);
	included_lines_join(&finder);
	symbols_lend(&finder);
	program_sides_find(&copies);
	return copies;
}

void function_copies_deinit(struct function_copies *copies)
{
	intern_deinit(&copies->keys);
	intern_deinit(&copies->texts);
	free(copies->list.items);
}

bool function_copy_id(const struct function_copies *copies, uint32_t function, uint32_t mapping,
		      uint32_t *id)
{
	return intern_find(&copies->keys, &(struct copy_key){ function, mapping },
			   sizeof(struct copy_key), id);
}

text_id function_copies_path_end(struct function_copies *copies, text_id path, unsigned int parts)
{
	scoped_free char *text = allocated(strdup(function_copies_text(copies, path)));
	const char *start = strchr(text, '\0');

	while (start > text && (start[-1] != '/' || --parts))
		start--;
	return intern_add(&copies->texts, start, strlen(start) + 1);
}
