#include "daemon/views/annotation/count.h"

#include <sys/param.h>

#include "daemon/profile/difference.h"

/* Code that is inlined more deeply than this counts for its caller at this depth. */
#define MAX_DEPTH 24

/* A counter that a location adds to. */
struct hit {
	uint32_t counter;
	bool is_self; /* if the location is the leaf */
};

struct hits {
	ARRAY(struct hit) list;
	size_t *starts; /* those of location N are list[starts[N]..starts[N + 1]) */
};

static const struct named_frame *frame_at(const struct named_stacks *stacks, size_t index)
{
	return named_stacks_frame(stacks, stacks->by_location.items[index]);
}

static uint32_t hit_add(struct annotator *annotator, struct hits *hits, struct counter counter,
			bool is_self)
{
	uint32_t id = intern_add(&annotator->counter_keys, &counter.key, sizeof(counter.key));
	struct annotation *annotation = &annotator->annotations.items[counter.key.annotation];

	if (id == annotator->counters.count) {
		array_append(&annotator->counters, counter);
		if (counter.key.kind == COUNTS_LINE)
			array_append(&annotation->lines, id);
		if (counter.key.kind == COUNTS_ADDRESS)
			array_append(&annotation->addresses, id);
	}
	array_append(&hits->list, (struct hit){ id, is_self });
	return id;
}

static void frame_note(struct annotator *annotator, uint32_t counter, size_t frame)
{
	array_append(&annotator->counters.items[counter].frames, frame);
}

/* Adds the frame at @first and those inlined into it. Returns whether the function recurs there. */
static bool lines_add(struct annotator *annotator, struct hits *hits, uint32_t annotation,
		      uint32_t location, size_t first)
{
	const struct named_stacks *stacks = annotator->stacks;
	struct code_file *code = annotator_code_file(
		annotator, profile_location(stacks->profile, location)->mapping);
	size_t end = stacks->starts[location + 1];
	uint32_t parent = NO_PARENT;

	for (size_t at = first; at < end; at++) {
		const struct named_frame *frame = frame_at(stacks, at);

		if (at > first && frame->name == frame_at(stacks, first)->name)
			return true;
		if (at - first > MAX_DEPTH) {
			frame_note(annotator, parent, at);
			continue;
		}

		uint32_t source = annotator_source(annotator, code,
						   profile_string(stacks->profile, frame->file));
		struct source_file *file = annotator->sources.items[source];
		struct counter counter = {
			.key = { annotation,
				 COUNTS_LINE,
				 { { parent, frame->name, source, frame->line } } },
			.location = location,
			.depth = at - first
		};

		file->last_sampled_line = MAX(file->last_sampled_line, frame->line);
		parent =
			hit_add(annotator, hits, counter, at + 1 == end || at - first == MAX_DEPTH);
		frame_note(annotator, parent, at);
	}
	return false;
}

static void location_add(struct annotator *annotator, struct hits *hits,
			 const uint32_t *annotation_of, uint32_t id)
{
	const struct named_stacks *stacks = annotator->stacks;
	const struct profile_location *location = profile_location(stacks->profile, id);

	for (size_t at = stacks->starts[id]; at < stacks->starts[id + 1]; at++) {
		uint32_t annotation = annotation_of[frame_at(stacks, at)->name];

		if (!annotation--)
			continue;

		struct counter function = { .key = { annotation, COUNTS_FUNCTION } };
		struct counter address = { .key = { annotation, COUNTS_ADDRESS,
						    .address = location->address,
						    .mapping = location->mapping },
					   .location = id };

		hit_add(annotator, hits, function, at + 1 == stacks->starts[id + 1]);
		if (!lines_add(annotator, hits, annotation, id, at))
			frame_note(annotator, hit_add(annotator, hits, address, true),
				   stacks->starts[id + 1] - 1);
	}
}

/* Returns the depth of the location that gets the self time of @sample. */
static size_t leaf_depth(const struct named_stacks *stacks, const struct profile_sample *sample)
{
	for (size_t depth = 0; depth < sample->depth; depth++) {
		const struct named_frame *frame =
			frame_at(stacks, stacks->starts[sample->locations[depth]]);

		if (!(frame->flags & FRAME_INTERPRETER))
			return frame->language ? depth : 0;
	}
	return 0;
}

static int64_t sample_value(const struct profile *profile, const bool *is_base, uint32_t id)
{
	return !profile->sample_types.count || is_base[profile_sample(profile, id)->label_set]
		       ? 0
		       : profile_values(profile, id)[profile_default_type(profile)];
}

static void sample_add(struct annotator *annotator, const struct hits *hits, uint32_t id,
		       int64_t value)
{
	const struct profile_sample *sample = profile_sample(annotator->stacks->profile, id);
	size_t leaf = leaf_depth(annotator->stacks, sample);

	for (size_t depth = 0; depth < sample->depth; depth++) {
		uint32_t location = sample->locations[depth];

		for (size_t at = hits->starts[location]; at < hits->starts[location + 1]; at++) {
			/* If the list is empty, so is this loop. */
			/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
			struct hit hit = hits->list.items[at];
			struct counter *counter = &annotator->counters.items[hit.counter];

			if (hit.is_self && (depth == leaf || !depth))
				counter->cost.self = value_add(counter->cost.self, value);
			if (take_replacing(counter->last_sample, id + 1) != id + 1)
				counter->cost.total = value_add(counter->cost.total, value);
			counter->is_leaf |= !depth;
		}
	}
	annotator->whole = value_add(annotator->whole, value);
}

/* Leaves out the counters that no counted sample has met. */
static size_t unused_drop(const struct annotator *annotator, uint32_t *ids, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (annotator->counters.items[ids[i]].last_sample)
			ids[kept++] = ids[i];
	}
	return kept;
}

void annotator_count(struct annotator *annotator)
{
	const struct profile *profile = annotator->stacks->profile;
	size_t count = intern_count(&profile->locations);
	scoped_free uint32_t *annotation_of =
		new_array(uint32_t, intern_count(&annotator->stacks->names));
	scoped_free bool *is_base = profile_find_base(profile);
	scoped_free size_t *starts = new_array(size_t, count + 1);
	scoped_free struct hits hits = { .starts = starts };

	for (size_t i = 0; i < annotator->annotations.count; i++)
		annotation_of[annotator->annotations.items[i].name] = i + 1;
	for (size_t id = 0; id < count; id++) {
		location_add(annotator, &hits, annotation_of, id);
		starts[id + 1] = hits.list.count;
	}
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t value = sample_value(profile, is_base, id);

		if (value || (annotator->lists_all_types &&
			      !is_base[profile_sample(profile, id)->label_set]))
			sample_add(annotator, &hits, id, value);
	}
	array_for_each(counter, &annotator->counters) {
		if (counter->key.kind == COUNTS_FUNCTION)
			annotator->annotations.items[counter->key.annotation].cost = counter->cost;
	}
	array_for_each(each, &annotator->annotations) {
		each->lines.count = unused_drop(annotator, each->lines.items, each->lines.count);
		each->addresses.count =
			unused_drop(annotator, each->addresses.items, each->addresses.count);
	}
}

struct cost *function_costs(const struct named_stacks *stacks)
{
	const struct profile *profile = stacks->profile;
	struct cost *costs = new_array(struct cost, intern_count(&stacks->names));
	scoped_free size_t *last_sample = new_array(size_t, intern_count(&stacks->names));
	scoped_free bool *is_base = profile_find_base(profile);

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		int64_t value = sample_value(profile, is_base, id);
		size_t leaf = leaf_depth(stacks, sample);

		for (size_t depth = 0; depth < sample->depth; depth++) {
			size_t end = stacks->starts[sample->locations[depth] + 1];

			for (size_t at = stacks->starts[sample->locations[depth]]; at < end; at++) {
				uint32_t name = frame_at(stacks, at)->name;

				if ((depth == leaf || !depth) && at + 1 == end)
					costs[name].self = value_add(costs[name].self, value);
				if (take_replacing(last_sample[name], id + 1) != id + 1)
					costs[name].total = value_add(costs[name].total, value);
			}
		}
	}
	return costs;
}
