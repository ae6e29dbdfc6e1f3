#include "daemon/record/frame_locations.h"

#include "daemon/record/interpreted_locations.h"
#include "daemon/record/jit_frames.h"
#include "daemon/symbols/kernel_symbols.h"
#include "daemon/symbols/link_address.h"
#include "daemon/symbols/placeholder.h"

struct numbered_frame {
	struct image *image; /* NULL outside any mapping */
	uint64_t address;
	uint32_t number; /* among the caller's frames */
};

/* The frames of one image. */
struct frame_group {
	struct image *image;
	const struct numbered_frame *frames;
	size_t count;
};

/* The input of the naming pass. */
struct unnamed {
	struct profile *profile;
	ARRAY(struct image *) images; /* for each mapping; NULL for those of the kernel */
	uint32_t *locations;	      /* for each of the caller's frames */
};

static int frame_compare(const void *left, const void *right)
{
	const struct numbered_frame *a = left, *b = right;

	if (a->image != b->image)
		return COMPARE((uintptr_t)a->image, (uintptr_t)b->image);
	return COMPARE(a->address, b->address);
}

/* After the main programs come the most sampled files, in case there is no time to name all. */
static int group_compare(const void *left, const void *right)
{
	const struct frame_group *a = left, *b = right;
	int order = COMPARE(b->image && b->image->executed, a->image && a->image->executed);

	return order ? order : COMPARE(b->count, a->count);
}

static void unmapped_frames_add(struct unnamed *unnamed, const struct frame_group *group)
{
	struct profile *profile = unnamed->profile;

	for (size_t i = 0; i < group->count; i++) {
		const struct numbered_frame *frame = &group->frames[i];
		scoped_free char *text = placeholder_name(UNKNOWN_PLACEHOLDER, frame->address);
		string_id name = profile_add_string(profile, text);
		struct profile_function function = { .name = name, .system_name = name };
		struct profile_line line = { .function = profile_add_function(profile, function) };

		unnamed->locations[frame->number] =
			profile_add_location(profile, PROFILE_NO_MAPPING, frame->address, &line, 1);
	}
}

static void kernel_frames_add(struct unnamed *unnamed, const struct frame_group *group,
			      const struct symbolize_options *options)
{
	scoped_free uint64_t *addresses = new_array(uint64_t, group->count);
	scoped_free uint32_t *locations = new_array(uint32_t, group->count);

	for (size_t i = 0; i < group->count; i++)
		addresses[i] = group->frames[i].address;
	kernel_locations_add(unnamed->profile, group->image, addresses, group->count, options,
			     locations);
	for (size_t i = 0; i < group->count; i++)
		unnamed->locations[group->frames[i].number] = locations[i];
	while (unnamed->images.count < intern_count(&unnamed->profile->mappings))
		array_append(&unnamed->images, NULL);
}

/*
 * The frames of an ELF file hold link-time addresses, so each segment is a mapping at its link-time
 * place. Other code has the same bounds in every profile, so that its locations merge.
 */
static uint32_t mapping_add(struct unnamed *unnamed, struct image *image, const GElf_Phdr *segment,
			    size_t instance)
{
	struct profile_mapping mapping = segment ? segment_mapping(segment)
						 : (struct profile_mapping){ .limit = UINT64_MAX };

	mapping.path = profile_add_string(unnamed->profile, image->path);
	mapping.build_id = profile_add_string(unnamed->profile, image_build_id(image));
	mapping.flags = MAPPING_INSTANCE(instance);

	uint32_t id = profile_add_mapping(unnamed->profile, mapping);

	if (id == unnamed->images.count)
		array_append(&unnamed->images, image);
	return id;
}

static void user_frames_add(struct unnamed *unnamed, const struct frame_group *group)
{
	struct image *image = group->image;
	size_t instance = unnamed->images.count;
	const GElf_Phdr *last_segment = NULL;
	uint32_t mapping = PROFILE_NO_MAPPING;

	for (size_t i = 0; i < group->count; i++) {
		const struct numbered_frame *frame = &group->frames[i];
		const GElf_Phdr *segment =
			image->elf ? image_segment_at_address(image, frame->address) : NULL;

		if (!i || segment != last_segment)
			mapping = mapping_add(unnamed, image, segment, instance);
		last_segment = segment;
		unnamed->locations[frame->number] =
			profile_add_location(unnamed->profile, mapping, frame->address, NULL, 0);
	}
}

void frame_locations_add_with(struct symbolizer *symbolizer, struct profile *profile,
			      const struct frame *given, size_t count, uint32_t *locations)
{
	scoped_free struct frame *frames = new_array(struct frame, count);
	scoped_free ARRAY(struct numbered_frame) sorted = { 0 };
	scoped_free ARRAY(struct frame_group) groups = { 0 };
	struct unnamed unnamed = { .profile = profile_new(), .locations = locations };

	for (size_t i = 0; i < count; i++)
		frames[i] = given[i];
	jit_frames_resolve(profile, frames, count);
	for (size_t i = 0; i < count; i++) {
		if (frames[i].kind != FRAME_INTERPRETED && frames[i].kind != FRAME_JIT)
			array_append(&sorted, (struct numbered_frame){ frames[i].owner,
								       frames[i].address, i });
	}
	array_sort(&sorted, frame_compare);
	array_for_each(frame, &sorted) {
		if (!groups.count || frame[-1].image != frame->image)
			array_append(&groups, (struct frame_group){ frame->image, frame, 0 });
		groups.items[groups.count - 1].count++;
	}
	array_sort(&groups, group_compare);
	array_for_each(group, &groups) {
		if (!group->image)
			unmapped_frames_add(&unnamed, group);
		else if (group->image->kind == IMAGE_KERNEL)
			kernel_frames_add(&unnamed, group, symbolizer_options(symbolizer));
		else
			user_frames_add(&unnamed, group);
	}

	scoped_free uint32_t *named =
		new_array(uint32_t, intern_count(&unnamed.profile->locations));

	symbolize_locations(symbolizer, profile, unnamed.profile, unnamed.images.items, named);
	for (size_t i = 0; i < count; i++) {
		if (frames[i].kind == FRAME_INTERPRETED)
			locations[i] = interpreted_location_add(profile, &frames[i]);
		else if (frames[i].kind != FRAME_JIT)
			locations[i] = named[locations[i]];
	}
	jit_locations_add(profile, frames, count, symbolizer_options(symbolizer), locations);
	array_for_each(group, &groups) {
		if (group->image)
			interpreter_comment_add(profile, group->image);
	}
	profile_free(unnamed.profile);
	free(unnamed.images.items);
}

void frame_locations_add(struct profile *profile, const struct frame *frames, size_t count,
			 const struct symbolize_options *options, uint32_t *locations)
{
	scoped(symbolizer_drop) struct symbolizer *symbolizer = symbolizer_new(options);

	frame_locations_add_with(symbolizer, profile, frames, count, locations);
}
