#include "daemon/record/frame_names.h"

#include "daemon/record/frame_table.h"

void frame_names_deinit(struct frame_names *names)
{
	frame_table_release(&names->frames);
	free(names->locations.items);
	profile_free(names->profile);
	symbolizer_free(names->symbolizer);
}

uint32_t frame_names_add(struct frame_names *names, struct frame frame)
{
	return frame_table_add(&names->frames, &frame);
}

static void new_frames_name(struct frame_names *names, const struct symbolize_options *options)
{
	size_t first = names->locations.count, count = intern_count(&names->frames) - first;

	if (!names->profile) {
		names->profile = profile_new();
		names->symbolizer = symbolizer_new(options);
	}
	frame_locations_add_with(names->symbolizer, names->profile,
				 frame_table_array(&names->frames) + first, count,
				 array_extend(&names->locations, count));
}

const char *frame_name(struct frame_names *names, uint32_t id,
		       const struct symbolize_options *options)
{
	if (id >= names->locations.count)
		new_frames_name(names, options);

	const struct profile *profile = names->profile;
	const struct profile_location *location =
		profile_location(profile, names->locations.items[id]);

	return profile_string(profile,
			      profile_function(profile, location->lines[0].function)->name);
}
