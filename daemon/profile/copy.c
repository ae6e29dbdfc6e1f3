#include "daemon/profile/copy.h"

#include <string.h>

#include "daemon/profile/times.h"

struct copier copier_make(struct profile *to, const struct profile *from)
{
	return (struct copier){
		.to = to,
		.from = from,
		.strings = new_array(uint32_t, intern_count(&from->strings)),
		.mappings = new_array(uint32_t, intern_count(&from->mappings)),
		.functions = new_array(uint32_t, intern_count(&from->functions)),
		.locations = new_array(uint32_t, intern_count(&from->locations)),
		.label_sets = new_array(uint32_t, intern_count(&from->label_sets)),
	};
}

struct copier copier_make_with_header(const struct profile *from)
{
	struct copier copier = copier_make(profile_new(), from);

	copy_header(&copier);
	copier.to->account = from->account;
	copier.to->base_account = from->base_account;
	return copier;
}

struct copier copier_make_new(const struct profile *from)
{
	struct copier copier = copier_make_with_header(from);

	/* pprof takes the first mapping for the main program. */
	if (intern_count(&from->mappings))
		copy_mapping(&copier, 0);
	return copier;
}

void copier_deinit(struct copier *copier)
{
	free(copier->strings);
	free(copier->mappings);
	free(copier->functions);
	free(copier->locations);
	free(copier->label_sets);
	free(copier->time_weights);
	free(copier->times);
	free(copier->time_starts);
	free(copier->lines.items);
	free(copier->labels.items);
	free(copier->stack.items);
}

string_id copy_string(struct copier *copier, string_id id)
{
	const struct intern *strings = &copier->from->strings;

	if (!copier->strings[id])
		copier->strings[id] = 1 + intern_add(&copier->to->strings, intern_key(strings, id),
						     intern_size(strings, id));
	return copier->strings[id] - 1;
}

uint32_t copy_mapping(struct copier *copier, uint32_t id)
{
	if (!copier->mappings[id]) {
		struct profile_mapping mapping = *profile_mapping(copier->from, id);

		mapping.path = copy_string(copier, mapping.path);
		mapping.build_id = copy_string(copier, mapping.build_id);
		copier->mappings[id] = 1 + profile_add_mapping(copier->to, mapping);
	}
	return copier->mappings[id] - 1;
}

uint32_t copy_function(struct copier *copier, uint32_t id)
{
	if (!copier->functions[id]) {
		struct profile_function function = *profile_function(copier->from, id);

		function.name = copy_string(copier, function.name);
		function.system_name = copy_string(copier, function.system_name);
		function.file = copy_string(copier, function.file);
		function.defined_in = copy_string(copier, function.defined_in);
		copier->functions[id] = 1 + profile_add_function(copier->to, function);
	}
	return copier->functions[id] - 1;
}

uint32_t copy_label_set_with(struct copier *copier, uint32_t id, const char *key, const char *text)
{
	struct profile *to = copier->to;
	struct profile_label added = { profile_add_string(to, key),
				       .text = profile_add_string(to, text) };
	size_t count;
	const struct profile_label *labels = profile_labels(to, copy_label_set(copier, id), &count);

	copier->labels.count = 0;
	for (size_t i = 0; i < count; i++)
		array_append(&copier->labels, labels[i]);
	array_append(&copier->labels, added);
	return profile_add_label_set(to, copier->labels.items, copier->labels.count);
}

bool location_is_named(const struct profile *profile, const struct profile_location *location)
{
	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_function *function =
			profile_function(profile, location->lines[i].function);

		if (!function->name && !function->system_name)
			return false;
	}
	return location->line_count;
}

void copy_location_parts(struct copier *copier, uint32_t id, size_t skipped,
			 struct profile_location *ret)
{
	const struct profile_location *original = profile_location(copier->from, id);
	struct profile_location location = *original;

	if (original->mapping != PROFILE_NO_MAPPING) {
		location.mapping = copy_mapping(copier, original->mapping);
		location.address += profile_mapping(copier->to, location.mapping)->start -
				    profile_mapping(copier->from, original->mapping)->start;
	}
	/* The top bit stays, because it marks kernel addresses in other profilers' files. */
	if (copier->options.detail != DETAIL_ADDRESSES && location_is_named(copier->from, original))
		location.address &= UINT64_C(1) << 63;
	copier->lines.count = 0;
	for (size_t i = skipped; i < original->line_count; i++) {
		struct profile_line line = original->lines[i];

		line.function = copy_function(copier, line.function);
		if (copier->options.detail != DETAIL_ADDRESSES)
			line.column = line.discriminator = 0;
		array_append(&copier->lines, line);
	}
	location.line_count = copier->lines.count;
	*ret = location;
}

uint32_t copy_location(struct copier *copier, uint32_t id, size_t skipped)
{
	if (copier->locations[id] && !skipped)
		return copier->locations[id] - 1;

	struct profile_location location;

	copy_location_parts(copier, id, skipped, &location);

	uint32_t copy = profile_add_location_like(copier->to, &location, copier->lines.items);

	if (!skipped)
		copier->locations[id] = 1 + copy;
	return copy;
}

static bool is_kept(const struct copier *copier, const struct profile_label *label)
{
	const char *key = profile_string(copier->from, label->key);
	const char *const *kept = copier->options.label_keys;

	if (!kept || !strcmp(key, BASE_LABEL_KEY))
		return true;
	while (*kept && strcmp(*kept, key) != 0)
		kept++;
	return *kept;
}

uint32_t copy_label_set(struct copier *copier, uint32_t id)
{
	if (copier->label_sets[id])
		return copier->label_sets[id] - 1;

	size_t count;
	const struct profile_label *labels = profile_labels(copier->from, id, &count);

	copier->labels.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!is_kept(copier, &labels[i]))
			continue;
		array_append(&copier->labels,
			     (struct profile_label){ .key = copy_string(copier, labels[i].key),
						     .text = copy_string(copier, labels[i].text),
						     .number = labels[i].number,
						     .unit = copy_string(copier, labels[i].unit) });
	}
	copier->label_sets[id] =
		1 + profile_add_label_set(copier->to, copier->labels.items, copier->labels.count);
	return copier->label_sets[id] - 1;
}

void copy_stack(struct copier *copier, const uint32_t *locations, size_t depth)
{
	copier->stack.count = 0;

	uint32_t *stack = array_extend(&copier->stack, depth);

	for (size_t i = 0; i < depth; i++) {
		uint32_t known = copier->locations[locations[i]];

		stack[i] = known ? known - 1 : copy_location(copier, locations[i], 0);
	}
}

/* This is a counting sort by record. */
static void times_group(struct copier *copier)
{
	const struct profile *from = copier->from;
	size_t count = intern_count(&from->samples);
	uint32_t *starts = copier->time_starts = new_array(uint32_t, count + 2);

	copier->times = new_array(struct sample_time, from->times.list.count);
	copier->time_weights = new_array(uint32_t, intern_count(&from->times.weights));
	array_for_each(time, &from->times.list)
		starts[time->sample + 2]++;
	for (size_t id = 0; id < count; id++)
		starts[id + 2] += starts[id + 1];
	array_for_each(time, &from->times.list)
		copier->times[starts[time->sample + 1]++] = *time;
}

static uint32_t time_weight_copy(struct copier *copier, const struct sample_time *time)
{
	uint32_t *copy = &copier->time_weights[time->weight];

	if (!*copy) {
		const struct time_weight *weight = profile_time_weight(copier->from, time);
		size_t width = copier->to->sample_types.count;
		int64_t shares[MAX_TIMED_TYPES];

		for (size_t i = 0; i < width; i++) {
			size_t type = copier->source_types ? copier->source_types[i] : i;

			shares[i] = type == NO_SOURCE_TYPE ? 0 : (int64_t)weight->shares[type];
		}
		*copy = 1 +
			time_weight_add(&copier->to->times.weights, weight->length, shares, width);
	}
	return *copy - 1;
}

static void times_copy(struct copier *copier, uint32_t id, uint32_t copy)
{
	struct profile *to = copier->to;

	if (!copier->times)
		times_group(copier);

	size_t first = copier->time_starts[id], end = copier->time_starts[id + 1];

	if (to->times.list.count + end - first > (copier->options.max_times ?: MAX_TIMES)) {
		profile_drop_times(to, TIMES_TOO_MANY);
		return;
	}
	for (const struct sample_time *time = copier->times + first; time < copier->times + end;
	     time++)
		array_append(
			&to->times.list,
			(struct sample_time){ time->time, copy, time_weight_copy(copier, time) });
}

static uint32_t sample_add(struct copier *copier, uint32_t id, uint32_t set, const int64_t *values)
{
	uint32_t copy = profile_add_sample(copier->to, set, copier->stack.items,
					   copier->stack.count, values);

	if (copier->to->times.state == TIMES_KNOWN)
		times_copy(copier, id, copy);
	return copy;
}

uint32_t copy_sample(struct copier *copier, uint32_t id, const int64_t *values)
{
	const struct profile_sample *sample = profile_sample(copier->from, id);

	copy_stack(copier, sample->locations, sample->depth);
	return sample_add(copier, id, copy_label_set(copier, sample->label_set), values);
}

void copy_sample_with_stack(struct copier *copier, uint32_t id)
{
	uint32_t set = copy_label_set(copier, profile_sample(copier->from, id)->label_set);

	copy_sample_with_labels(copier, id, set);
}

void copy_sample_with_labels(struct copier *copier, uint32_t id, uint32_t set)
{
	sample_add(copier, id, set, profile_values(copier->from, id));
}

void copy_samples(struct copier *copier)
{
	for (size_t id = 0; id < intern_count(&copier->from->samples); id++)
		copy_sample(copier, id, profile_values(copier->from, id));
}

static struct value_type copy_value_type(struct copier *copier, struct value_type type)
{
	return (struct value_type){ copy_string(copier, type.type),
				    copy_string(copier, type.unit) };
}

static void copy_comments(struct copier *copier)
{
	struct profile *to = copier->to;
	scoped(intern_deinit) struct intern known = { 0 };
	uint32_t index;

	array_for_each(comment, &to->comments)
		intern_add(&known, comment, sizeof(*comment));
	array_for_each(comment, &copier->from->comments) {
		string_id copy = copy_string(copier, *comment);

		if (!intern_find(&known, &copy, sizeof(copy), &index))
			array_append(&to->comments, copy);
	}
}

/* The times of a profile with a date and those of one without are not on the same scale. */
static void times_state_copy(struct profile *to, const struct profile *from)
{
	enum times_state state = from->times.state;
	bool is_empty = !intern_count(&to->samples);

	/* Even a profile without samples gives its date to `to`. */
	if (to->times.list.count && !to->time && from->time)
		profile_drop_times(to, TIMES_UNKNOWN);
	if (!intern_count(&from->samples) && (!is_empty || state != TIMES_KNOWN))
		return;
	if (state == TIMES_KNOWN && to->time && !from->time)
		state = TIMES_UNKNOWN;
	if (is_empty || (to->times.state == TIMES_KNOWN && state != TIMES_KNOWN)) {
		profile_drop_times(to, state);
		to->times.damage = from->times.damage;
	}
}

void copy_header(struct copier *copier)
{
	struct profile *to = copier->to;
	const struct profile *from = copier->from;

	times_state_copy(to, from);
	if (!to->sample_types.count) {
		array_for_each(type, &from->sample_types)
			array_append(&to->sample_types, copy_value_type(copier, *type));
	}
	if (!to->period_type.type && !to->period_type.unit)
		to->period_type = copy_value_type(copier, from->period_type);
	to->default_sample_type =
		to->default_sample_type ?: copy_string(copier, from->default_sample_type);
	to->drop_frames = to->drop_frames ?: copy_string(copier, from->drop_frames);
	to->keep_frames = to->keep_frames ?: copy_string(copier, from->keep_frames);
	to->doc_url = to->doc_url ?: copy_string(copier, from->doc_url);
	if (!to->period || from->period > to->period)
		to->period = from->period;
	if (!to->time || (from->time && from->time < to->time))
		to->time = from->time;
	to->duration = value_add(to->duration, from->duration);
	copy_comments(copier);
}
