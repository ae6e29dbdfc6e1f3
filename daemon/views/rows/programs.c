#include "daemon/views/rows/programs.h"

#include <limits.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/profile/language.h"

/*
 * Returns "libz.so" for /lib/libz.so.1.3, "kernel" for [kernel.kallsyms], and "Python" for
 * [python], which sets it apart from a program that is called python.
 */
static text_id program_name(struct function_copies *copies, const char *path)
{
	const char *name = basename(path), *version = strstr(name, ".so.");
	enum language language = language_of_mapping(path);

	if (language)
		return function_copies_add_string(copies, language_title(language));
	if (*path == '[')
		return function_copies_add_text(copies, path + 1, strcspn(path + 1, ".]"));
	if (version)
		return function_copies_add_text(copies, name, version + strlen(".so") - name);
	return function_copies_add_text(copies, name,
					(strstr(name, " (deleted)") ?: strchr(name, 0)) - name);
}

/* A library that has a version in its name is the same library in every folder. */
static text_id program_path(struct function_copies *copies, const char *path)
{
	if (*path != '/' || strstr(basename(path), ".so."))
		return 0;
	return function_copies_add_text(
		copies, path, (strstr(basename(path), " (deleted)") ?: strchr(path, 0)) - path);
}

static void modules_describe(struct function_copies *copies, struct mapping_program *modules)
{
	const struct profile *profile = copies->profile;
	scoped(intern_deinit) struct intern builds = { 0 };
	scoped_free text_id *programs = new_array(text_id, intern_count(&profile->mappings));
	scoped_free text_id *paths = new_array(text_id, intern_count(&profile->mappings));

	for (size_t id = 0; id < intern_count(&profile->mappings); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);
		const char *path = short_string(copies->profile, mapping->path, PATH_MAX);
		uint64_t key[] = { mapping->build_id, mapping->build_id ? 0 : mapping->path,
				   mapping->build_id ? 0 : mapping->limit - mapping->start };
		uint32_t build = intern_add(&builds, key, sizeof(key));

		/* Files with one build id are one program, even under different names. */
		if (!programs[build]) {
			programs[build] = program_name(copies, path);
			paths[build] = program_path(copies, path);
		}
		modules[id] = (struct mapping_program){
			.program = programs[build],
			.path = paths[build],
			.build = build + 1,
			.has_build_id = mapping->build_id,
			.is_language = language_of_mapping(path) != LANGUAGE_NONE,
			.has_symbols = *path && !strstr(path, "[anon") && !strstr(path, "//anon") &&
				       !strstr(path, "/tmp/perf-"),
		};
	}
}

/*
 * Only a merge has a span. If its parts fill the span without gaps or overlaps, as the daemon's
 * intervals do, they count as one recording.
 */
static bool is_one_recording(const struct profile *profile)
{
	uint64_t span = profile->account.end - profile->account.start;
	uint64_t duration = profile->duration;

	return !profile->account.start || MAX(span, duration) - MIN(span, duration) <= span / 1000;
}

/*
 * Returns, for each text, whether it is the name of programs at two paths on one side. The caller
 * frees the array.
 */
static bool *shared_names_find(const struct function_copies *copies,
			       const struct mapping_program *modules)
{
	size_t count = intern_count(&copies->texts);
	bool *is_shared = new_array(bool, count);

	for (unsigned int side = ON_NEWER_SIDE; side <= ON_BASE_SIDE; side++) {
		scoped_free text_id *paths = new_array(text_id, count);

		for (size_t id = 0; id < intern_count(&copies->profile->mappings); id++) {
			const struct mapping_program *module = &modules[id];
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
 * Within one recording, files that differ in both path and build id are different programs, even if
 * both are called a.out. In a merge they may be two builds of one program, and are left alone.
 *
 * Each gets as much of its path as tells it from the others on its side, and no more, so that
 * /old/a/a.out still pairs with /new/a/a.out.
 */
static void shared_names_qualify(struct function_copies *copies, struct mapping_program *modules)
{
	bool has_changed = is_one_recording(copies->profile);

	for (unsigned int parts = 2; has_changed && parts <= MAX_PATH_PARTS; parts++) {
		scoped_free bool *is_shared = shared_names_find(copies, modules);

		has_changed = false;
		for (size_t id = 0; id < intern_count(&copies->profile->mappings); id++) {
			struct mapping_program *module = &modules[id];

			if (!module->path || !is_shared[module->program])
				continue;
			module->program = function_copies_path_end(copies, module->path, parts);
			has_changed = true;
		}
	}
}

struct mapping_program *programs_find(struct function_copies *copies)
{
	const struct profile *profile = copies->profile;
	struct mapping_program *modules =
		new_array(struct mapping_program, intern_count(&profile->mappings) + 1);

	modules_describe(copies, modules);
	array_for_each(copy, &copies->list) {
		struct mapping_program *module = &modules[program_index(copies, copy)];
		string_id name = profile_function(profile, copy->function)->name;

		module->sides |= copy->sides;
		/* Every Go program has such functions, and in Go, main.cold is no clone of main. */
		if (text_starts_with(profile_string(profile, name), "runtime."))
			module->has_symbols = false;
	}
	shared_names_qualify(copies, modules);
	return modules;
}
