#include "daemon/record/jit_frames.h"

#include "daemon/binary/jitdump/jitdump.h"
#include "daemon/symbols/function_names.h"

#define JIT_MAPPING_PATH "[jit]"
#define BEHIND_COMMENT "jitdump: a JIT had not written its last records, so some code has no names"

void jit_frames_identify(const struct image *image, uint64_t time, struct frame *frames,
			 size_t count)
{
	struct jit_period *period = jitdump_period(image->dump, time);

	for (struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->owner != image || frame->kind != FRAME_NATIVE)
			continue;
		if (period) {
			*frame = (struct frame){ frame->address, period, FRAME_JIT_PENDING };
			continue;
		}

		struct jit_position position = jitdump_find(image->dump, frame->address, time);

		if (position.function)
			*frame = (struct frame){ position.offset, position.function, FRAME_JIT };
	}
}

static void dumps_catch_up(const struct frame *frames, size_t count)
{
	scoped(intern_deinit) struct intern images = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct jit_period *period = frames[i].owner;
		size_t known = intern_count(&images);

		if (frames[i].kind == FRAME_JIT_PENDING &&
		    intern_add(&images, &period->image, sizeof(struct image *)) == known)
			jitdump_catch_up(period->image->dump);
	}
}

void jit_frames_resolve(struct profile *profile, struct frame *frames, size_t count)
{
	bool is_behind = false;

	dumps_catch_up(frames, count);
	for (struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->kind != FRAME_JIT_PENDING)
			continue;

		const struct jit_period *period = frame->owner;
		const struct jitdump *dump = period->image->dump;
		struct jit_position position = jitdump_find_in_period(dump, frame->address, period);

		is_behind |= jitdump_is_behind(dump, period);
		*frame = position.function
				 ? (struct frame){ position.offset, position.function, FRAME_JIT }
				 : (struct frame){ frame->address, period->image, FRAME_NATIVE };
	}
	if (is_behind && !profile_lacks_jit_records(profile))
		profile_add_comment(profile, BEHIND_COMMENT);
}

bool profile_lacks_jit_records(const struct profile *profile)
{
	array_for_each(comment, &profile->comments) {
		if (!strcmp(profile_string(profile, *comment), BEHIND_COMMENT))
			return true;
	}
	return false;
}

struct jit_frame {
	const struct jit_function *function;
	uint64_t offset;
	uint32_t *location;
	uint32_t name; /* among the raw names of its owner */
};

static int owner_compare(const void *left, const void *right)
{
	const struct jit_frame *a = left, *b = right;

	return COMPARE(a->function->owner, b->function->owner);
}

static uint32_t location_add(struct profile *profile, const struct jit_frame *frame,
			     struct function_name name, bool wants_lines)
{
	const struct profile_mapping mapping = {
		.limit = UINT64_MAX,
		.path = profile_add_string(profile, JIT_MAPPING_PATH),
		.flags = MAPPING_HAS_FUNCTIONS |
			 (wants_lines ? MAPPING_HAS_FILES | MAPPING_HAS_LINES : 0),
	};
	struct profile_function function = { .name = name.name, .system_name = name.system_name };
	struct profile_line line = { 0 };

	if (wants_lines && frame->function->line_count) {
		const struct jit_line *found = jit_function_line(frame->function, frame->offset);

		function.defined_in = profile_add_string(profile, frame->function->lines[0].file);
		function.file =
			found ? profile_add_string(profile, found->file) : function.defined_in;
		line.line = found ? found->line : 0;
	}
	line.function = profile_add_function(profile, function);
	return profile_add_location(profile, profile_add_mapping(profile, mapping), 0, &line, 1);
}

/*
 * All of the @frames have one owner, since each owner's names are demangled by a worker of
 * its own.
 */
static void owned_locations_add(struct profile *profile, struct jit_frame *frames, size_t count,
				const struct symbolize_options *options)
{
	scoped(intern_deinit) struct intern raw_names = { 0 };
	struct dwarf_worker worker = { .deadline = options->deadline };
	struct symbol_files files = { image_new(IMAGE_ANONYMOUS, JIT_MAPPING_PATH),
				      JIT_MAPPING_PATH, .options = options };

	files.image->status.st_uid = frames->function->owner;
	for (size_t i = 0; i < count; i++) {
		const char *name = frames[i].function->name;

		frames[i].name = intern_add(&raw_names, name, strlen(name) + 1);
	}

	scoped_free struct function_name *names =
		function_names_add(profile, &worker, &files, &raw_names);

	dwarf_worker_stop(&worker);
	image_unref(files.image);
	for (size_t i = 0; i < count; i++)
		*frames[i].location =
			location_add(profile, &frames[i], names[frames[i].name], options->lines);
}

void jit_locations_add(struct profile *profile, const struct frame *frames, size_t count,
		       const struct symbolize_options *options, uint32_t *locations)
{
	scoped_free ARRAY(struct jit_frame) sorted = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (frames[i].kind == FRAME_JIT)
			array_append(&sorted,
				     (struct jit_frame){ frames[i].owner, frames[i].address,
							 .location = &locations[i] });
	}
	array_sort(&sorted, owner_compare);
	for (size_t first = 0, end = 1; end <= sorted.count; end++) {
		if (end < sorted.count && !owner_compare(&sorted.items[first], &sorted.items[end]))
			continue;
		owned_locations_add(profile, &sorted.items[first], end - first, options);
		first = end;
	}
}
