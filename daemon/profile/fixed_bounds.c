#include "daemon/profile/fixed_bounds.h"

#include <string.h>

#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/kernel_mapping.h"

#define UNNAMED_KERNEL_CODE "[kernel]"

enum mapping_kind {
	UNCHANGED,
	RAW_KERNEL,
	ANONYMOUS
};

/*
 * A kernel mapping that has a build id or lacks names is another profiler's. Its addresses stay,
 * as a later tool may need them to find the names.
 */
static enum mapping_kind mapping_classify(const struct profile *profile, uint32_t id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	const char *path = profile_string(profile, mapping->path);

	if (mapping->build_id || !(mapping->flags & MAPPING_HAS_FUNCTIONS) || !mapping->start)
		return UNCHANGED;
	if (!strcmp(path, ANONYMOUS_MAPPING_PATH))
		return ANONYMOUS;
	return mapping->start >> 63 && is_kernel_mapping(path) ? RAW_KERNEL : UNCHANGED;
}

/* Classifies the mappings that hold a location. Tells whether any of them has to change. */
static bool mappings_classify(const struct profile *profile, uint8_t *kinds)
{
	scoped_free bool *is_used = new_array(bool, intern_count(&profile->mappings));
	bool any = false;

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		uint32_t mapping = profile_location(profile, id)->mapping;

		if (mapping != PROFILE_NO_MAPPING && !take_replacing(is_used[mapping], true)) {
			kinds[mapping] = mapping_classify(profile, mapping);
			any |= kinds[mapping] != UNCHANGED;
		}
	}
	return any;
}

static void mapping_replace(struct copier *copier, uint32_t id, enum mapping_kind kind)
{
	const struct profile_mapping *old = profile_mapping(copier->from, id);
	struct profile_mapping mapping = { .limit = kind == ANONYMOUS ? UINT64_MAX : 1,
					   .path = copy_string(copier, old->path),
					   .flags = old->flags };

	copier->mappings[id] = 1 + profile_add_mapping(copier->to, mapping);
}

/* Kernel code without a symbol was named after its address, which must not be kept either. */
static void address_names_replace(struct copier *copier)
{
	for (size_t id = 0; id < intern_count(&copier->from->strings); id++) {
		const char *address =
			text_after(profile_string(copier->from, id), UNNAMED_KERNEL_CODE "+0x");

		if (address && strtoull(address, NULL, 16) >> 63)
			copier->strings[id] =
				1 + profile_add_string(copier->to, UNNAMED_KERNEL_CODE);
	}
}

void profile_fix_bounds(struct profile **profile)
{
	const struct profile *from = *profile;
	scoped_free uint8_t *kinds = new_array(uint8_t, intern_count(&from->mappings));

	if (!mappings_classify(from, kinds))
		return;

	scoped(copier_deinit) struct copier copier = copier_make_with_header(from);

	address_names_replace(&copier);
	for (size_t id = 0; id < intern_count(&from->mappings); id++) {
		if (kinds[id] == UNCHANGED)
			copy_mapping(&copier, id);
		else
			mapping_replace(&copier, id, kinds[id]);
	}
	for (size_t id = 0; id < intern_count(&from->locations); id++) {
		const struct profile_location *location = profile_location(from, id);

		if (location->mapping == PROFILE_NO_MAPPING ||
		    kinds[location->mapping] == UNCHANGED)
			continue;

		struct profile_location copy;

		copy_location_parts(&copier, id, 0, &copy);
		copy.address = kinds[location->mapping] == ANONYMOUS ? location->address : 0;
		copier.locations[id] =
			1 + profile_add_location_like(copier.to, &copy, copier.lines.items);
	}
	copy_samples(&copier);
	profile_replace(profile, copier.to);
}
