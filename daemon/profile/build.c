#include "daemon/profile/build.h"

#include "daemon/process/image.h"
#include "daemon/profile/cgroup_owner.h"

static uint32_t label_set_add(struct profile *profile, const struct tally *tally,
			      const struct tally_labels *labels)
{
#define STRING(text) profile_add_string(profile, text)
	const struct profile_label usual[] = {
		{ STRING("pid"), .number = labels->pid },
		{ STRING("tid"), .number = labels->tid },
		{ STRING("comm"), .text = STRING(labels->comm) },
		{ STRING("thread"), .text = STRING(labels->thread) },
		{ STRING("cgroup"), .text = STRING(tally->cgroup_paths.items[labels->cgroup]) },
		{ STRING("unwind"), .text = STRING(unwind_status_name(labels->status)) },
	};
	scoped_free ARRAY(struct profile_label) set = { 0 };
	const char *key = labels->more ? intern_key(&tally->more_labels, labels->more - 1) : "";
	const char *end =
		key + (labels->more ? intern_size(&tally->more_labels, labels->more - 1) : 0);

	memcpy(array_extend(&set, ARRAY_SIZE(usual)), usual, sizeof(usual));
	if (tally->labels_owners) {
		scoped_free char *unit = cgroup_unit(tally->cgroup_paths.items[labels->cgroup]);
		scoped_free char *id =
			cgroup_container_id(tally->cgroup_paths.items[labels->cgroup]);

		if (unit)
			array_append(&set, (struct profile_label){ STRING("unit"),
								   .text = STRING(unit) });
		if (id)
			array_append(&set, (struct profile_label){ STRING("container_id"),
								   .text = STRING(id) });
	}
	while (key < end) {
		const char *text = key + strlen(key) + 1;

		array_append(&set, (struct profile_label){ STRING(key), .text = STRING(text) });
		key = text + strlen(text) + 1;
	}
#undef STRING

	return profile_add_label_set(profile, set.items, set.count);
}

static uint32_t marker_add(struct profile *profile, const char *name)
{
	return profile_add_marker(profile, profile_add_string(profile, name));
}

/* Once a function has made a call, the link register points back into that function. */
static bool is_stale_link(const struct profile *profile, const struct frame *site, uint32_t leaf,
			  uint32_t link)
{
	const struct image *image = site->owner;

	return image && image->kind == IMAGE_KERNEL &&
	       profile_location(profile, leaf)->lines[0].function ==
		       profile_location(profile, link)->lines[0].function;
}

void profile_add_tally(struct profile *profile, const struct tally *tally,
		       const struct symbolize_options *options)
{
	size_t site_count = intern_count(&tally->sites), label_count = intern_count(&tally->labels);
	scoped_free struct frame *sites = new_array(struct frame, site_count);
	scoped_free uint32_t *locations = new_array(uint32_t, site_count);
	scoped_free uint32_t *label_sets = new_array(uint32_t, label_count);
	scoped_free ARRAY(uint32_t) stack = { 0 };

	for (size_t i = 0; i < site_count; i++)
		sites[i] = *(const struct frame *)intern_key(&tally->sites, i);
	symbolize(profile, sites, site_count, options, locations);
	for (size_t i = 0; i < label_count; i++)
		label_sets[i] = label_set_add(profile, tally, intern_key(&tally->labels, i));

	for (size_t i = 0; i < intern_count(&tally->stacks); i++) {
		const uint32_t *key = intern_key(&tally->stacks, i);
		const struct tally_labels *labels = intern_key(&tally->labels, key[0]);
		size_t depth = intern_size(&tally->stacks, i) / sizeof(*key) - 1;
		const int64_t values[] = { tally->sums.items[i].samples,
					   tally->sums.items[i].weight };

		stack.count = 0;
		for (size_t frame = 0; frame < depth; frame++) {
			if (frame != 1 || !tally->kernel_stacks_have_link_register ||
			    !is_stale_link(profile, &sites[key[2]], locations[key[1]],
					   locations[key[2]]))
				array_append(&stack, locations[key[1 + frame]]);
		}
		if (labels->status != UNWIND_COMPLETE) {
			scoped_free char *name = string_format("[truncated: %s]",
							       unwind_status_name(labels->status));

			array_append(&stack, marker_add(profile, name));
		} else if (!depth) {
			array_append(&stack, marker_add(profile, "[no user stack]"));
		}
		profile_add_sample(profile, label_sets[key[0]], stack.items, stack.count, values);
	}
}
