#include "daemon/record/frame_names.h"

#include "daemon/record/frame_table.h"

void frame_names_deinit(struct frame_names *names)
{
	frame_table_release(&names->sites);
	free(names->locations.items);
	profile_free(names->profile);
}

uint32_t frame_names_add(struct frame_names *names, struct frame site)
{
	return frame_table_add(&names->sites, &site);
}

static void new_sites_name(struct frame_names *names, const struct symbolize_options *options)
{
	size_t first = names->locations.count, count = intern_count(&names->sites) - first;

	names->profile = names->profile ?: profile_new();
	symbolize(names->profile, frame_table_array(&names->sites) + first, count, options,
		  array_extend(&names->locations, count));
}

const char *frame_name(struct frame_names *names, uint32_t id,
		       const struct symbolize_options *options)
{
	if (id >= names->locations.count)
		new_sites_name(names, options);

	const struct profile *profile = names->profile;
	const struct profile_location *location =
		profile_location(profile, names->locations.items[id]);

	return profile_string(profile,
			      profile_function(profile, location->lines[0].function)->name);
}
