/*
 * symbolize [--no-lines] FILE < ADDRESSES
 *
 * Names link-time addresses (hexadecimal, distinct) as a profile would. Prints a line for each
 * function, innermost first, with tabs between: address, name, system name, file, line, column,
 * start line, and the mapping's flags.
 */
#include <err.h>
#include <inttypes.h>

#include "daemon/record/frame_locations.h"
#include "daemon/symbols/dwarf_worker.h"

static void location_print(const struct profile *profile, const struct profile_location *location)
{
	const struct profile_mapping *mapping = intern_key(&profile->mappings, location->mapping);

	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = &location->lines[i];
		const struct profile_function *function = profile_function(profile, line->function);

		printf("%" PRIu64 "\t%s\t%s\t%s\t%u\t%u\t%u\t%" PRIu64 "\n", location->address,
		       profile_string(profile, function->name),
		       profile_string(profile, function->system_name),
		       profile_string(profile, function->file), line->line, line->column,
		       function->start_line, mapping->flags);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: symbolize [--no-lines] FILE < ADDRESSES");
	if (!strcmp(argv[1], DWARF_WORKER_COMMAND))
		return dwarf_worker_main(argc - 1, argv + 1);

	struct symbolize_options options = { .lines = strcmp(argv[1], "--no-lines") != 0 };
	struct image *image = image_from_file(argv[argc - 1]);
	scoped_free ARRAY(struct frame) frames = { 0 };
	char line[32];

	if (!image || !image_load(image))
		errx(1, "%s is no ELF file that can be read", argv[argc - 1]);
	while (fgets(line, sizeof(line), stdin))
		array_append(&frames,
			     (struct frame){ strtoull(line, NULL, 16), image, FRAME_NATIVE });

	scoped(profile_drop) struct profile *profile = profile_new();
	scoped_free uint32_t *locations = new_array(uint32_t, frames.count);

	frame_locations_add(profile, frames.items, frames.count, &options, locations);
	for (size_t i = 0; i < frames.count; i++)
		location_print(profile, profile_location(profile, locations[i]));
	image_unref(image);
	return 0;
}
