#include "daemon/record/frame_names.h"

#include "daemon/record/frame_table.h"

void site_names_deinit(struct site_names *names)
{
	sites_release(&names->sites);
	free(names->locations.items);
	profile_free(names->profile);
}

uint32_t site_names_add(struct site_names *names, struct frame site)
{
	return sites_add(&names->sites, &site);
}

static void new_sites_name(struct site_names *names, const struct symbolize_options *options)
{
	size_t first = names->locations.count, count = intern_count(&names->sites) - first;

	names->profile = names->profile ?: profile_new();
	symbolize(names->profile, sites_array(&names->sites) + first, count, options,
		  array_extend(&names->locations, count));
}

const char *site_name(struct site_names *names, uint32_t id,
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
