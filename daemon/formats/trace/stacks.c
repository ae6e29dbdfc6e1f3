#include "daemon/formats/trace/stacks.h"

#include "daemon/base/error.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/waits.h"

/* With inlining, a small file can stand for any number of frames. */
#define MAX_FRAMES 100000000

static uint32_t node_add(struct trace_stacks *stacks, uint32_t parent, uint32_t frame)
{
	return intern_add(&stacks->nodes, &(struct trace_node){ parent, frame },
			  sizeof(struct trace_node));
}

uint32_t trace_stacks_add_marker(struct trace_stacks *stacks, uint32_t parent, const char *name,
				 enum trace_frame_kind kind, uint16_t variant)
{
	uint32_t id = intern_add_string(&stacks->named->names, name);
	struct trace_frame frame = {
		.module = TRACE_NONE, .name = id, .outer_name = id, .kind = kind, .variant = variant
	};

	return node_add(stacks, parent, intern_add(&stacks->frames, &frame, sizeof(frame)));
}

static enum trace_frame_kind kind_of(const struct named_frame *frame)
{
	if (frame->flags & FRAME_KERNEL)
		return TRACE_FRAME_KERNEL;
	if (frame->flags & FRAME_INTERPRETER)
		return TRACE_FRAME_INTERPRETER;
	if (frame->language)
		return TRACE_FRAME_LANGUAGE;
	return frame->module ? TRACE_FRAME_NATIVE : TRACE_FRAME_OTHER;
}

static uint32_t frame_add(struct trace_stacks *stacks, uint32_t location_id, size_t depth)
{
	const struct named_stacks *named = stacks->named;
	const struct profile_location *location = profile_location(named->profile, location_id);
	struct profile_mapping mapping = location_mapping(named->profile, location);
	const uint32_t *ids = named->by_location.items + named->starts[location_id];
	const struct named_frame *source = named_stacks_frame(named, ids[depth]);
	struct trace_module module = { mapping.path, mapping.build_id };
	struct trace_frame frame = {
		.module = mapping.path ? intern_add(&stacks->modules, &module, sizeof(module))
				       : TRACE_NONE,
		.name = source->name,
		.file = source->file,
		.line = source->line,
		.outer_name = named_stacks_frame(named, ids[0])->name,
		.inline_depth = depth,
		.kind = kind_of(source),
		.variant = source->language,
	};

	if (mapping.path && !source->language && location->address &&
	    location->address >= mapping.start)
		frame.address = location->address - mapping.start + mapping.file_offset;
	if (location->line_count) {
		uint32_t function = location->lines[location->line_count - 1 - depth].function;
		uint32_t line = profile_function(named->profile, function)->start_line;

		frame.start_line = (int32_t)line > 0 ? line : 0;
	}
	return intern_add(&stacks->frames, &frame, sizeof(frame));
}

static bool has_too_many_frames(const struct named_stacks *named)
{
	uint64_t count = 0;

	for (size_t id = 0; id < intern_count(&named->profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(named->profile, id);

		for (size_t i = 0; i < sample->depth; i++)
			count += named->starts[sample->locations[i] + 1] -
				 named->starts[sample->locations[i]];
	}
	return count > MAX_FRAMES;
}

/* @frames has, for each entry of `named->by_location`, the id of its frame plus one, or 0. */
static uint32_t stack_add(struct trace_stacks *stacks, const struct profile_sample *sample,
			  uint32_t *frames)
{
	const size_t *starts = stacks->named->starts;
	uint32_t node = TRACE_NONE;

	for (size_t i = sample->depth; i--;) {
		uint32_t location = sample->locations[i];

		for (size_t at = starts[location]; at < starts[location + 1]; at++) {
			if (!frames[at])
				frames[at] = 1 + frame_add(stacks, location, at - starts[location]);
			node = node_add(stacks, node, frames[at] - 1);
		}
	}
	return sample->depth
		       ? node
		       : trace_stacks_add_marker(stacks, node, "[no stack]", TRACE_FRAME_OTHER, 0);
}

int trace_stacks_fill(struct trace_stacks *stacks, struct named_stacks *named,
		      const struct trace_samples *samples)
{
	size_t count = intern_count(&named->profile->samples);

	if (has_too_many_frames(named))
		return error_set(
			E2BIG,
			"its stacks have over %d million frames; select fewer with --since, --pid or --focus",
			MAX_FRAMES / 1000000);

	scoped_free uint32_t *frames = new_array(uint32_t, named->by_location.count);

	stacks->named = named;
	stacks->node_of_record = new_array(uint32_t, count);
	for (size_t id = 0; id < count; id++) {
		uint32_t node = stack_add(stacks, profile_sample(named->profile, id), frames);
		size_t state = trace_state(samples, id);

		if (state != RUNNING_INDEX) {
			scoped_free char *name = string_format("[%s]", state_names[state]);

			node = trace_stacks_add_marker(
				stacks, node, name, TRACE_FRAME_STATE,
				sample_is_idle(named->profile, id) ? TRACE_IDLE : state);
		}
		stacks->node_of_record[id] = node;
	}
	return 0;
}

void trace_stacks_deinit(struct trace_stacks *stacks)
{
	intern_deinit(&stacks->modules);
	intern_deinit(&stacks->frames);
	intern_deinit(&stacks->nodes);
	free(stacks->node_of_record);
}

struct bytes trace_build_id(const struct trace_stacks *stacks, uint32_t module)
{
	const char *text =
		profile_string(stacks->named->profile, trace_module(stacks, module)->build_id);
	size_t length = strspn(text, "0123456789abcdefABCDEF");
	struct bytes id = { 0 };

	for (size_t i = 0; !text[length] && length % 2 == 0 && i < length; i += 2)
		array_append(&id, strtoul((char[]){ text[i], text[i + 1], '\0' }, NULL, 16));
	return id;
}
