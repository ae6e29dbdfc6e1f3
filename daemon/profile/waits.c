#include "daemon/profile/waits.h"

#include "daemon/profile/copy.h"
#include "daemon/profile/notices.h"

enum {
	CPU_TYPE = 1,
	OFF_CPU_TYPE,
	WALL_TYPE,
	TYPE_COUNT
};

const char *const state_names[STATE_NAME_COUNT] = {
	"running", "runnable", "throttled", "io", "blocked", "sleeping", "stopped",
};

bool profile_has_waits(const struct profile *profile)
{
	return profile->sample_types.count == TYPE_COUNT &&
	       profile_find_type(profile, "cpu") == CPU_TYPE &&
	       profile_find_type(profile, "off_cpu") == OFF_CPU_TYPE &&
	       profile_find_type(profile, "wall") == WALL_TYPE;
}

size_t label_set_state(const struct profile *profile, uint32_t set)
{
	const struct profile_label *label = profile_find_label(profile, set, STATE_LABEL);
	size_t state = 0;

	while (state < STATE_NAME_COUNT &&
	       !(label && !strcmp(profile_string(profile, label->text), state_names[state])))
		state++;
	return state;
}

bool profile_add_wait_types(struct profile **profile)
{
	static const size_t source_types[TYPE_COUNT] = { 0, CPU_TYPE, NO_SOURCE_TYPE, CPU_TYPE };
	const struct profile *from = *profile;

	if (from->sample_types.count != CPU_TYPE + 1 || profile_find_type(from, "cpu") != CPU_TYPE)
		return false;

	scoped(copier_deinit) struct copier copier = copier_make_new(from);
	struct profile *to = copier.to;
	string_id unit = to->sample_types.items[CPU_TYPE].unit;

	array_append(&to->sample_types,
		     (struct value_type){ profile_add_string(to, "off_cpu"), unit });
	array_append(&to->sample_types,
		     (struct value_type){ profile_add_string(to, "wall"), unit });
	to->default_sample_type = 0;
	copier.source_types = source_types;
	for (size_t set = 0; set < intern_count(&from->label_sets); set++)
		copier.label_sets[set] = 1 + copy_label_set_with(&copier, set, STATE_LABEL,
								 state_names[RUNNING_INDEX]);
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const int64_t *values = profile_values(from, id);

		copy_sample(
			&copier, id,
			(int64_t[TYPE_COUNT]){ values[0], values[CPU_TYPE], 0, values[CPU_TYPE] });
	}
	profile_add_caution(
		to, "Some of the profiles were recorded without --wall, and have no waiting time");
	profile_replace(profile, to);
	return true;
}
