#include "daemon/record/tally_profile.h"

#include "daemon/profile/cgroup_owner.h"
#include "daemon/record/frame_table.h"

#define NO_USER_STACK "[no user stack]"

static uint32_t label_set_add(struct profile *profile, const struct tally_part *part,
			      const struct tally_labels *labels, bool labels_owners)
{
#define STRING(text) profile_add_string(profile, text)
	const struct profile_label usual[] = {
		{ STRING("pid"), .number = labels->pid },
		{ STRING("tid"), .number = labels->tid },
		{ STRING("comm"), .text = STRING(labels->comm) },
		{ STRING("thread"), .text = STRING(labels->thread) },
		{ STRING("cgroup"), .text = STRING(part->cgroup_paths.items[labels->cgroup]) },
		{ STRING("unwind"), .text = STRING(unwind_status_name(labels->status)) },
	};
	scoped_free ARRAY(struct profile_label) set = { 0 };
	const char *key = labels->more ? intern_key(&part->more_labels, labels->more - 1) : "";
	const char *end =
		key + (labels->more ? intern_size(&part->more_labels, labels->more - 1) : 0);

	memcpy(array_extend(&set, ARRAY_SIZE(usual)), usual, sizeof(usual));
	if (labels_owners) {
		scoped_free char *unit = cgroup_unit(part->cgroup_paths.items[labels->cgroup]);
		scoped_free char *id =
			cgroup_container_id(part->cgroup_paths.items[labels->cgroup]);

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

static uint32_t truncation_add(struct profile *profile, enum unwind_status status)
{
	scoped_free char *name = string_format("[truncated: %s]", unwind_status_name(status));

	return marker_add(profile, name);
}

/*
 * POWER's kernel reports the link register after each frame that was sampled or interrupted. Once
 * the function has made a call, that register points back into it. Only such a frame has the
 * address of an instruction's first byte: a caller has that of its call's last one.
 */
static bool is_stale_link(const struct profile *profile, const struct frame *before,
			  uint32_t interrupted, uint32_t link)
{
	const struct image *image = before->owner;

	return image && image->kind == IMAGE_KERNEL && before->address % 4 == 0 &&
	       profile_location(profile, interrupted)->lines[0].function ==
		       profile_location(profile, link)->lines[0].function;
}

/* @locations are those of the part's sites. */
static void part_add(struct profile *profile, const struct tally_part *part,
		     const uint32_t *locations, bool labels_owners)
{
	const struct frame *sites = frame_table_array(&part->sites);
	size_t label_count = intern_count(&part->labels);
	scoped_free uint32_t *label_sets = new_array(uint32_t, label_count);
	scoped_free ARRAY(uint32_t) stack = { 0 };

	for (size_t i = 0; i < label_count; i++)
		label_sets[i] =
			label_set_add(profile, part, intern_key(&part->labels, i), labels_owners);

	for (size_t i = 0; i < intern_count(&part->stacks); i++) {
		const uint32_t *key = intern_key(&part->stacks, i);
		const struct tally_labels *labels = intern_key(&part->labels, key[0]);
		size_t depth = intern_size(&part->stacks, i) / sizeof(*key) - 1;
		const int64_t values[] = { part->sums.items[i].samples,
					   part->sums.items[i].weight };

		stack.count = 0;
		for (size_t frame = 0; frame < depth; frame++) {
			if (!frame || !part->kernel_stacks_have_link_register ||
			    !is_stale_link(profile, &sites[key[frame]], locations[key[frame]],
					   locations[key[1 + frame]]))
				array_append(&stack, locations[key[1 + frame]]);
		}
		/* The marker of a cut kernel stack is among the frames, where the gap is. */
		if (labels->status != UNWIND_COMPLETE && labels->status != UNWIND_KERNEL_STACK)
			array_append(&stack, truncation_add(profile, labels->status));
		else if (!depth)
			array_append(&stack, marker_add(profile, NO_USER_STACK));
		profile_add_sample(profile, label_sets[key[0]], stack.items, stack.count, values);
	}
}

/* @id leads into @locations. A marker is not named with the others, and has no id. */
static uint32_t site_location(struct profile *profile, const struct frame *site, uint32_t id,
			      const uint32_t *locations)
{
	if (!is_marker(site))
		return locations[id];
	if (site->address == KERNEL_STACK_MARKER)
		return truncation_add(profile, UNWIND_KERNEL_STACK);
	return marker_add(profile, NO_USER_STACK);
}

void profile_add_tally(struct profile *profile, const struct tally *tally,
		       const struct symbolize_options *options)
{
	scoped(frame_table_release) struct intern sites = { 0 };
	scoped_free ARRAY(uint32_t) ids = { 0 }; /* of each part's sites in turn */

	for (size_t i = 0; i < MAX_THREADS; i++) {
		const struct tally_part *part = tally->parts[i];

		for (size_t n = 0; part && n < intern_count(&part->sites); n++) {
			const struct frame *site = &frame_table_array(&part->sites)[n];

			array_append(&ids, is_marker(site) ? 0 : frame_table_add(&sites, site));
		}
	}

	scoped_free uint32_t *locations = new_array(uint32_t, intern_count(&sites));
	uint32_t *next = ids.items;

	symbolize(profile, frame_table_array(&sites), intern_count(&sites), options, locations);
	for (size_t i = 0; i < MAX_THREADS; i++) {
		const struct tally_part *part = tally->parts[i];

		if (!part)
			continue;
		for (size_t n = 0; n < intern_count(&part->sites); n++)
			next[n] = site_location(profile, &frame_table_array(&part->sites)[n],
						next[n], locations);
		part_add(profile, part, next, tally->labels_owners);
		next += intern_count(&part->sites);
	}
}
