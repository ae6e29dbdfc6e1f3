#include "daemon/symbols/stripped_files.h"

#include "daemon/base/log.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/symbols/debug_package.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/placeholder.h"

#define MIN_PERCENT 10
#define MAX_FILES 3
#define LOCATION_IN_KERNEL UINT32_MAX
#define LOCATION_NOT_STRIPPED (UINT32_MAX - 1)

struct stripped_file {
	string_id path, build_id;
	double weight;
};

/* Returns the index in @files of the stripped file that holds @location, or a LOCATION_ value. */
static uint32_t location_classify(const struct profile *profile,
				  const struct profile_location *location, struct intern *files)
{
	struct profile_mapping mapping = location_mapping(profile, location);
	const char *path = profile_string(profile, mapping.path);
	const string_id key[] = { mapping.path, mapping.build_id };

	if (is_kernel_mapping(path))
		return LOCATION_IN_KERNEL;
	/* Bare addresses without a build id are another profiler's, which never read the file. */
	if (*path != '/' || (!mapping.build_id && !location->line_count) ||
	    !location_lacks_name(profile, location, path))
		return LOCATION_NOT_STRIPPED;
	return intern_add(files, key, sizeof(key));
}

static char *cure_describe(const char *path, const char *build_id)
{
	if (!*build_id)
		return string_format(
			"its build id is unknown, so record an unstripped build, or link with -Wl,--build-id and use --debug-dir");

	scoped_free char *package = debug_package_describe(path, build_id);
	const char *download = debuginfod_is_configured() ? "" : ", or set DEBUGINFOD_URLS";

	if (package)
		return string_format(
			"install %s and run `unspool report --debug-dir /usr/lib/debug`%s", package,
			download);
	return string_format(
		"pass its unstripped build or debug file to `unspool report --debug-dir`%s",
		download);
}

static int heavier_first(const void *left, const void *right)
{
	const struct stripped_file *a = left, *b = right;

	return COMPARE(b->weight, a->weight);
}

void stripped_files_log(const struct profile *profile, size_t type)
{
	size_t location_count = intern_count(&profile->locations);
	scoped_free uint32_t *classes = new_array(uint32_t, location_count);
	scoped(intern_deinit) struct intern keys = { 0 };
	scoped_free ARRAY(struct stripped_file) files = { 0 };
	double total = 0;

	for (size_t id = 0; id < location_count; id++)
		classes[id] = location_classify(profile, profile_location(profile, id), &keys);
	for (size_t id = 0; id < intern_count(&keys); id++) {
		const string_id *key = intern_key(&keys, id);

		array_append(&files, (struct stripped_file){ key[0], key[1], 0 });
	}
	if (!files.count || type >= profile->sample_types.count)
		return;
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		double weight = (double)value_size(profile_values(profile, id)[type]);
		uint32_t class = LOCATION_IN_KERNEL;

		for (size_t i = 0; i < sample->depth && class == LOCATION_IN_KERNEL; i++)
			class = classes[sample->locations[i]];
		if (class < files.count)
			files.items[class].weight += weight;
		total += weight;
	}
	array_sort(&files, heavier_first);
	for (size_t i = 0; total > 0 && i < files.count && i < MAX_FILES; i++) {
		const char *path = profile_string(profile, files.items[i].path);
		double percent = 100 * files.items[i].weight / total;

		if (percent < MIN_PERCENT)
			break;

		scoped_free char *cure =
			cure_describe(path, profile_string(profile, files.items[i].build_id));

		log_message(
			0,
			"%.0f%% of the profile is in unnamed functions of %s, which seems stripped; %s",
			percent, path, cure);
	}
}
