#include "daemon/profile/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "bpf/abi.h"
#include "daemon/profile/clone_suffix.h"
#include "daemon/profile/copy.h"

enum {
	JUDGED = 1,
	FOCUSED = 2,
	IGNORED = 4
};

struct selection {
	const struct profile *profile;
	const struct filter *filter;
	uint8_t *strings, *functions, *locations; /* verdicts, by string and by location */
	const uint8_t *other_names;
};

void filter_deinit(struct filter *filter)
{
	array_for_each(condition, &filter->labels) {
		free(condition->key);
		free(condition->value);
	}
	free(filter->labels.items);
	pattern_free(filter->focus);
	pattern_free(filter->ignore);
	*filter = (struct filter){ 0 };
}

void filter_add_label(struct filter *filter, const char *key, const char *value)
{
	struct label_condition condition = { allocated(strdup(key)), allocated(strdup(value)) };

	array_append(&filter->labels, condition);
}

/* People write a cgroup as its folder too, and with or without the slashes at either end. */
static bool cgroup_matches(const char *wanted, const char *path)
{
	static const char mount[] = "/sys/fs/cgroup";

	if (!strncmp(wanted, mount, strlen(mount)))
		wanted += strlen(mount);
	wanted += strspn(wanted, "/");
	path += strspn(path, "/");

	size_t length = strlen(wanted);

	while (length && wanted[length - 1] == '/')
		length--;

	scoped_free char *pattern = allocated(strndup(wanted, length));

	return !length || (!strncmp(pattern, path, length) && strchr("/", path[length])) ||
	       !fnmatch(pattern, path, FNM_LEADING_DIR | FNM_NOESCAPE);
}

static bool value_matches(const struct label_condition *condition, const char *value)
{
	size_t length = strlen(condition->value);

	if (!strcmp(condition->key, "cgroup"))
		return cgroup_matches(condition->value, value);
	/* As systemctl takes a unit's name. */
	if (!strcmp(condition->key, "unit") && !strncmp(condition->value, value, length) &&
	    !strcmp(value + length, ".service"))
		return true;
	/* People give a program's whole name, of which the kernel keeps only the start. */
	if ((!strcmp(condition->key, "comm") || !strcmp(condition->key, "thread")) &&
	    strlen(value) == COMM_SIZE - 1 && !strncmp(condition->value, value, COMM_SIZE - 1))
		return true;
	return !strcmp(condition->value, value) || !fnmatch(condition->value, value, FNM_NOESCAPE);
}

static bool key_is_satisfied(const struct selection *selection, uint32_t set, const char *key)
{
	const struct profile *profile = selection->profile;
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);
	char number[PROFILE_NUMBER_SIZE];

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) != 0)
			continue;
		array_for_each(condition, &selection->filter->labels) {
			if (!strcmp(condition->key, key) &&
			    value_matches(condition,
					  profile_label_text(profile, &labels[i], number)))
				return true;
		}
	}
	return false;
}

static bool labels_match(const struct selection *selection, uint32_t set)
{
	array_for_each(condition, &selection->filter->labels) {
		if (!key_is_satisfied(selection, set, condition->key))
			return false;
	}
	return true;
}

uint8_t filter_judge_text(const struct filter *filter, const char *text)
{
	return JUDGED | (filter->focus && pattern_matches(filter->focus, text) ? FOCUSED : 0) |
	       (filter->ignore && pattern_matches(filter->ignore, text) ? IGNORED : 0);
}

static uint8_t string_judge(struct selection *selection, string_id id)
{
	if (!selection->strings[id])
		selection->strings[id] = filter_judge_text(selection->filter,
							   profile_string(selection->profile, id));
	return selection->strings[id];
}

static uint8_t function_name_judge(struct selection *selection, string_id id)
{
	if (selection->functions[id])
		return selection->functions[id];

	const char *name = profile_string(selection->profile, id);
	size_t length = c_function_length(name);
	scoped_free char *origin = length && name[length] ? allocated(strndup(name, length)) : NULL;

	return selection->functions[id] =
		       string_judge(selection, id) |
		       (origin ? filter_judge_text(selection->filter, origin) : 0);
}

static uint8_t location_judge(struct selection *selection, uint32_t id)
{
	const struct profile *profile = selection->profile;
	const struct profile_location *location = profile_location(profile, id);
	uint8_t verdict = JUDGED | (selection->other_names ? selection->other_names[id] : 0);

	if (selection->locations[id])
		return selection->locations[id];
	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_function *function =
			profile_function(profile, location->lines[i].function);

		verdict |= function_name_judge(selection, function->name);
		verdict |= string_judge(selection, function->file);
	}
	if (location->mapping != PROFILE_NO_MAPPING)
		verdict |=
			string_judge(selection, profile_mapping(profile, location->mapping)->path);
	return selection->locations[id] = verdict;
}

static bool stack_matches(struct selection *selection, const struct profile_sample *sample)
{
	const struct filter *filter = selection->filter;
	uint8_t verdict = filter->focus ? 0 : FOCUSED;

	for (size_t i = 0; (filter->focus || filter->ignore) && i < sample->depth; i++)
		verdict |= location_judge(selection, sample->locations[i]);
	return (verdict & (FOCUSED | IGNORED)) == FOCUSED;
}

int profile_filter(struct profile **profile, const struct filter *filter)
{
	return profile_filter_with(profile, filter, NULL);
}

int profile_filter_with(struct profile **profile, const struct filter *filter,
			const uint8_t *verdicts)
{
	const struct profile *from = *profile;

	if (filter_is_empty(filter))
		return 0;

	scoped_free uint8_t *strings = new_array(uint8_t, intern_count(&from->strings));
	scoped_free uint8_t *functions = new_array(uint8_t, intern_count(&from->strings));
	scoped_free uint8_t *locations = new_array(uint8_t, intern_count(&from->locations));
	scoped_free bool *label_sets = new_array(bool, intern_count(&from->label_sets));
	struct selection selection = { from, filter, strings, functions, locations, verdicts };
	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	for (size_t id = 0; id < intern_count(&from->label_sets); id++)
		label_sets[id] = labels_match(&selection, id);
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const struct profile_sample *sample = profile_sample(from, id);

		if (label_sets[sample->label_set] && stack_matches(&selection, sample))
			copy_sample(&copier, id, profile_values(from, id));
	}

	int r = pattern_check(filter->focus) ?: pattern_check(filter->ignore);

	profile_free(r < 0 ? copier.to : take_replacing(*profile, copier.to));
	return r;
}
