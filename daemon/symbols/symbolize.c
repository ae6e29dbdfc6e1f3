#include "daemon/symbols/symbolize.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/paths.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/image_names.h"
#include "daemon/symbols/link_address.h"
#include "daemon/symbols/placeholder.h"
#include "daemon/symbols/recorded_image.h"

#define LINE_FLAGS (MAPPING_HAS_FILES | MAPPING_HAS_LINES | MAPPING_HAS_INLINES)

struct symbolizer {
	struct symbolize_options options;
	struct dwarf_worker worker;
	struct intern keys;		    /* a pointer to an image, or a build id as text */
	ARRAY(struct image_names *) images; /* for each key; NULL if no file has the build id */
	struct intern owners;
	ARRAY(uint64_t) times; /* that the files of each owner have taken */
};

/* One mapping of the profile that is being named. */
struct mapping_state {
	const char *path;
	bool is_used;
	bool lacks_names;	   /* some location has none */
	struct image_names *names; /* NULL if there is no file, or no need for one */
	bool is_given;		   /* the image is the caller's */
	bool has_other_path;	   /* `names` were first requested under another path */
	uint64_t bias;		   /* from the mapping's addresses to link-time addresses */
};

struct pass {
	struct symbolizer *symbolizer;
	const struct profile *from;
	struct mapping_state *mappings;
	uint32_t *requests; /* for each location, its index among those of its image's names */
};

struct symbolizer *symbolizer_new(const struct symbolize_options *options)
{
	struct symbolizer *symbolizer = new_object(struct symbolizer);

	symbolizer->options = *options;
	symbolizer->worker.deadline = options->deadline;
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	array_for_each(names, &symbolizer->images)
		image_names_free(*names);
	free(symbolizer->images.items);
	free(symbolizer->times.items);
	intern_deinit(&symbolizer->keys);
	intern_deinit(&symbolizer->owners);
	free(symbolizer);
	debuginfod_finish();
}

const struct symbolize_options *symbolizer_options(const struct symbolizer *symbolizer)
{
	return &symbolizer->options;
}

static struct image_names *names_of_image(struct symbolizer *symbolizer, struct image *image,
					  const char *path)
{
	uint32_t id = intern_add(&symbolizer->keys, &image, sizeof(struct image *));

	if (id == symbolizer->images.count)
		array_append(&symbolizer->images,
			     image_names_new(image, path, &symbolizer->options));
	return symbolizer->images.items[id];
}

/* The kernel's debug file is not downloaded: it takes up to a gigabyte, and only adds lines. */
static struct image_names *names_find(const struct symbolize_options *options, const char *build_id,
				      const char *path)
{
	struct image *recorded =
		options->path_map ? recorded_image_open(options->path_map, path, build_id, NULL)
				  : NULL;

	if (recorded) {
		struct image_names *names = image_names_new(recorded, path, options);

		image_unref(recorded);
		return names;
	}

	bool may_download = !options->offline && !is_kernel_mapping(path);
	scoped(elf_file_drop) struct elf_file *file =
		debug_dirs_find(options->debug_dirs, build_id, path);

	if (!file && may_download)
		file = debuginfod_fetch(build_id, path);
	if (!file)
		return NULL;

	/* The image has the file's real path, since .dwo files are sought beside it. */
	scoped_free char *real_path = descriptor_path(file->fd);
	struct image *image = image_from_elf_file(take(file), real_path ?: path);
	struct image_names *names = image_names_new(image, path, options);

	names->files.has_searched = !may_download;
	image_unref(image);
	return names;
}

/*
 * One build may have run under many paths, and its file is read only once for all of them. If the
 * names are to include placeholders, which are made from the path, each path has its own.
 */
static struct image_names *names_of_build(struct symbolizer *symbolizer, const char *build_id,
					  const char *path, bool needs_placeholders)
{
	if (!is_build_id(build_id))
		return NULL;

	/* The padding keeps the key longer than a pointer. */
	scoped_free char *key = string_format("%-16s %s", build_id, needs_placeholders ? path : "");
	uint32_t id = intern_add(&symbolizer->keys, key, strlen(key));

	if (id == symbolizer->images.count)
		array_append(&symbolizer->images, names_find(&symbolizer->options, build_id, path));
	return symbolizer->images.items[id];
}

static void mapping_find_file(struct pass *pass, uint32_t id, struct image *given)
{
	const struct profile_mapping *mapping = profile_mapping(pass->from, id);
	struct mapping_state *state = &pass->mappings[id];
	bool is_complete = !state->lacks_names && (mapping->flags & MAPPING_HAS_LINES);

	if (!state->is_used || is_complete)
		return;
	if (!given || !given->elf) {
		struct image_names *found = names_of_build(
			pass->symbolizer, profile_string(pass->from, mapping->build_id),
			state->path, given);

		if (found &&
		    link_bias_find(found->files.image->elf, mapping, state->path, &state->bias))
			state->names = found;
	}
	state->is_given = given;
	if (given && !state->names) {
		state->names = names_of_image(pass->symbolizer, given, state->path);
		state->bias = 0;
	}
	state->has_other_path = state->names && strcmp(state->names->files.path, state->path) != 0;
}

/* Finds the file of each mapping, and requests the addresses of the locations from it. */
static struct pass pass_begin(struct symbolizer *symbolizer, const struct profile *from,
			      struct image *const *images)
{
	size_t mapping_count = intern_count(&from->mappings);
	size_t location_count = intern_count(&from->locations);
	struct pass pass = { symbolizer, from, new_array(struct mapping_state, mapping_count),
			     new_array(uint32_t, location_count) };

	for (size_t id = 0; id < mapping_count; id++)
		pass.mappings[id].path = profile_string(from, profile_mapping(from, id)->path);
	for (size_t id = 0; id < location_count; id++) {
		const struct profile_location *location = profile_location(from, id);

		if (location->mapping == PROFILE_NO_MAPPING)
			continue;

		struct mapping_state *state = &pass.mappings[location->mapping];

		state->is_used = true;
		state->lacks_names |= location_lacks_name(from, location, state->path);
	}
	for (size_t id = 0; id < mapping_count; id++)
		mapping_find_file(&pass, id, images ? images[id] : NULL);
	for (size_t id = 0; id < location_count; id++) {
		const struct profile_location *location = profile_location(from, id);
		const struct mapping_state *state = location->mapping == PROFILE_NO_MAPPING
							    ? NULL
							    : &pass.mappings[location->mapping];

		if (state && state->names)
			pass.requests[id] =
				image_names_request(state->names, location->address + state->bias);
	}
	return pass;
}

static void pass_deinit(struct pass *pass)
{
	for (size_t id = 0; id < intern_count(&pass->from->mappings); id++) {
		struct image_names *names = pass->mappings[id].names;

		if (names) {
			copier_deinit(&names->copier);
			names->copier = (struct copier){ 0 };
		}
	}
	free(pass->mappings);
	free(pass->requests);
}

/* Looks up the requested addresses of one image, if the deadline and its owner's time allow. */
static void image_look_up(struct symbolizer *symbolizer, struct image_names *names, uint64_t since)
{
	const struct symbolize_options *options = &symbolizer->options;
	uid_t owner = image_owner(names->files.image);
	uint32_t id = intern_add(&symbolizer->owners, &owner, sizeof(owner));

	if (id == symbolizer->times.count)
		array_append(&symbolizer->times, 0);

	uint64_t *time = &symbolizer->times.items[id];
	uint64_t limit =
		owner && options->time_for_each_user ? options->time_for_each_user : UINT64_MAX;
	uint64_t start = monotonic_now();
	bool has_time = *time < limit;
	bool is_late = options->deadline && start >= options->deadline;

	image_names_look_up(names, &symbolizer->worker, has_time && !is_late, since);
	*time += monotonic_now() - start;
	if (has_time && *time >= limit)
		log_warning(
			"the files of user %u are slow to read, so those after %s get no names; turn lines off",
			owner, names->files.path);
}

static const struct profile_function *outermost_function(const struct profile *profile,
							 const struct profile_location *location)
{
	return profile_function(profile, location->lines[location->line_count - 1].function);
}

static const char *symbol_of(const struct profile *profile, const struct profile_location *location)
{
	const struct profile_function *function = outermost_function(profile, location);

	return profile_string(profile, function->system_name ?: function->name);
}

/* Returns what the file says of location @id if that is better than what it has, or else NULL. */
static const struct profile_location *improvement_find(const struct pass *pass, uint32_t id)
{
	const struct profile_location *old = profile_location(pass->from, id);
	const struct mapping_state *state =
		old->mapping == PROFILE_NO_MAPPING ? NULL : &pass->mappings[old->mapping];

	if (!state || !state->names)
		return NULL;

	const struct image_names *names = state->names;
	const struct profile_location *new =
		profile_location(names->profile, names->locations.items[pass->requests[id]]);

	if (location_lacks_name(names->profile, new, names->files.path))
		return state->is_given && !old->line_count ? new : NULL;
	if (location_lacks_name(pass->from, old, state->path))
		return new;
	/* The name of a stub comes from the code, which a separate debug file does not hold. */
	if (old->lines[0].line || old->line_count > new->line_count ||
	    strstr(symbol_of(pass->from, old), "@plt"))
		return NULL;
	return new->lines[0].line || symbol_files_have_table(&names->files) ? new : NULL;
}

static uint32_t mapping_flags(const struct mapping_state *state, uint32_t old_flags)
{
	const struct image_names *names = state->names;

	if (names && names->has_lines)
		return MAPPING_HAS_FUNCTIONS | LINE_FLAGS;
	if (old_flags & LINE_FLAGS)
		return old_flags;
	if (state->lacks_names)
		return 0;
	/*
	 * A file with only dynamic symbols never claims names, even if all its samples happen to
	 * have them. Its mapping is then the same in every profile, and merges into one.
	 */
	return names && image_names_are_complete(names) ? MAPPING_HAS_FUNCTIONS : old_flags;
}

static void mappings_add(struct pass *pass, struct copier *copier)
{
	const struct profile *from = pass->from;

	for (size_t id = 0; id < intern_count(&from->mappings); id++)
		pass->mappings[id].lacks_names = false;
	for (size_t id = 0; id < intern_count(&from->locations); id++) {
		const struct profile_location *old = profile_location(from, id);

		if (old->mapping == PROFILE_NO_MAPPING)
			continue;

		const struct profile_location *new = improvement_find(pass, id);
		struct mapping_state *state = &pass->mappings[old->mapping];

		state->lacks_names |= location_lacks_name(new ? state->names->profile : from,
							  new ?: old, state->path);
	}
	for (size_t id = 0; id < intern_count(&from->mappings); id++) {
		struct profile_mapping mapping = *profile_mapping(from, id);

		mapping.path = copy_string(copier, mapping.path);
		mapping.build_id = copy_string(copier, mapping.build_id);
		mapping.flags = mapping_flags(&pass->mappings[id], (uint32_t)mapping.flags);
		copier->mappings[id] = 1 + profile_add_mapping(copier->to, mapping);
	}
}

/*
 * A Go function that was named from Go's own table keeps that name. A separate debug file has only
 * its ELF symbol, which adds a suffix such as ".abi0".
 */
static void plainer_name_keep(struct copier *copier, const struct profile_location *old,
			      struct profile_line *line)
{
	struct profile_function function = *profile_function(copier->to, line->function);
	const struct profile_function *known = outermost_function(copier->from, old);
	const char *old_name = profile_string(copier->from, known->name);
	const char *new_name = profile_string(copier->to, function.name);
	size_t length = strlen(old_name);

	if (strncmp(new_name, old_name, length) != 0 || strncmp(new_name + length, ".abi", 4) != 0)
		return;
	function.name = copy_string(copier, known->name);
	function.system_name = copy_string(copier, known->system_name);
	line->function = profile_add_function(copier->to, function);
}

/* Where `defined_in` is the path under which the file was read, it becomes the mapping's path. */
static uint32_t function_add(const struct mapping_state *state, uint32_t id)
{
	struct image_names *names = state->names;
	struct profile *to = names->copier.to;
	uint32_t copy = copy_function(&names->copier, id);

	if (!state->has_other_path)
		return copy;

	struct profile_function function = *profile_function(to, copy);

	if (strcmp(profile_string(to, function.defined_in), names->files.path) != 0)
		return copy;
	function.defined_in = profile_add_string(to, state->path);
	return profile_add_function(to, function);
}

static uint32_t location_add(struct pass *pass, struct copier *copier, uint32_t id)
{
	const struct profile_location *old = profile_location(pass->from, id);
	const struct profile_location *new = improvement_find(pass, id);

	if (!new)
		return copy_location(copier, id, 0);

	struct mapping_state *state = &pass->mappings[old->mapping];
	struct profile_location header = *old;

	if (!state->names->copier.to)
		state->names->copier = copier_make(copier->to, state->names->profile);
	copier->lines.count = 0;

	struct profile_line *lines = array_extend(&copier->lines, new->line_count);

	for (size_t i = 0; i < new->line_count; i++) {
		lines[i] = new->lines[i];
		lines[i].function = function_add(state, lines[i].function);
	}
	if (old->line_count)
		plainer_name_keep(copier, old, &lines[new->line_count - 1]);
	header.mapping = copy_mapping(copier, old->mapping);
	header.line_count = new->line_count;
	return profile_add_location_like(copier->to, &header, lines);
}

/* Afterwards @copier maps every mapping and location of its source to the named one. */
static void pass_run(struct symbolizer *symbolizer, struct copier *copier,
		     struct image *const *images)
{
	const struct profile *from = copier->from;
	scoped(pass_deinit) struct pass pass = pass_begin(symbolizer, from, images);

	for (size_t id = 0; id < intern_count(&from->mappings); id++) {
		if (pass.mappings[id].names)
			image_look_up(symbolizer, pass.mappings[id].names, copier->to->time);
	}
	dwarf_worker_stop(&symbolizer->worker);
	mappings_add(&pass, copier);
	for (size_t id = 0; id < intern_count(&from->locations); id++)
		copier->locations[id] = 1 + location_add(&pass, copier, id);
}

void symbolize_locations(struct symbolizer *symbolizer, struct profile *to,
			 const struct profile *from, struct image *const *images,
			 uint32_t *locations)
{
	scoped(copier_deinit) struct copier copier = copier_make(to, from);

	pass_run(symbolizer, &copier, images);
	for (size_t id = 0; id < intern_count(&from->locations); id++)
		locations[id] = copy_location(&copier, id, 0);
}

void symbolize_profile(struct symbolizer *symbolizer, struct profile **profile)
{
	scoped(copier_deinit) struct copier copier = copier_make_with_header(*profile);

	pass_run(symbolizer, &copier, NULL);
	copy_samples(&copier);
	profile_replace(profile, copier.to);
}

void symbolizer_announce(struct symbolizer *symbolizer, const struct profile *profile)
{
	struct pass pass = pass_begin(symbolizer, profile, NULL);

	pass_deinit(&pass);
}
