#include "daemon/profile/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/profile/clone_suffix.h"
#include "daemon/profile/copy.h"

/* The kernel cuts a task's name to TASK_COMM_LEN - 1 bytes. */
#define MAX_COMM_LENGTH 15

/* Match flags. A cache of them holds 0 for a text that has not been tested yet. */
enum {
	TESTED = 1,
	FOCUSED = 2,
	IGNORED = 4
};

struct selection {
	const struct profile *profile;
	const struct filter *filter;
	/* These cache the match flags by string, by a function's name, and by location. */
	uint8_t *strings, *functions, *locations;
	const uint8_t *other_names; /* see profile_filter_with() */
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

/* People also write a cgroup as its folder, and with or without a slash at either end. */
static bool cgroup_matches(const char *wanted, const char *path)
{
	wanted = text_after(wanted, "/sys/fs/cgroup") ?: wanted;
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
	/* As in systemctl, a unit's name may lack ".service". */
	if (!strcmp(condition->key, "unit") && !strncmp(condition->value, value, length) &&
	    !strcmp(value + length, ".service"))
		return true;
	/* People give a program's whole name, of which the kernel keeps only the start. */
	if ((!strcmp(condition->key, "comm") || !strcmp(condition->key, "thread")) &&
	    strlen(value) == MAX_COMM_LENGTH && !strncmp(condition->value, value, MAX_COMM_LENGTH))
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

uint8_t filter_match_text(const struct filter *filter, const char *text)
{
	return TESTED | (filter->focus && pattern_matches(filter->focus, text) ? FOCUSED : 0) |
	       (filter->ignore && pattern_matches(filter->ignore, text) ? IGNORED : 0);
}

static uint8_t string_match(struct selection *selection, string_id id)
{
	if (!selection->strings[id])
		selection->strings[id] = filter_match_text(selection->filter,
							   profile_string(selection->profile, id));
	return selection->strings[id];
}

static uint8_t function_name_match(struct selection *selection, string_id id)
{
	if (selection->functions[id])
		return selection->functions[id];

	const char *name = profile_string(selection->profile, id);
	size_t length = c_function_length(name);
	scoped_free char *origin = length && name[length] ? allocated(strndup(name, length)) : NULL;

	return selection->functions[id] =
		       string_match(selection, id) |
		       (origin ? filter_match_text(selection->filter, origin) : 0);
}

static uint8_t location_match(struct selection *selection, uint32_t id)
{
	const struct profile *profile = selection->profile;
	const struct profile_location *location = profile_location(profile, id);
	uint8_t flags = TESTED | (selection->other_names ? selection->other_names[id] : 0);

	if (selection->locations[id])
		return selection->locations[id];
	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_function *function =
			profile_function(profile, location->lines[i].function);

		flags |= function_name_match(selection, function->name);
		flags |= string_match(selection, function->file);
	}
	if (location->mapping != PROFILE_NO_MAPPING)
		flags |= string_match(selection, profile_mapping(profile, location->mapping)->path);
	return selection->locations[id] = flags;
}

static bool stack_matches(struct selection *selection, const struct profile_sample *sample)
{
	const struct filter *filter = selection->filter;
	uint8_t flags = filter->focus ? 0 : FOCUSED;

	for (size_t i = 0; (filter->focus || filter->ignore) && i < sample->depth; i++)
		flags |= location_match(selection, sample->locations[i]);
	return (flags & (FOCUSED | IGNORED)) == FOCUSED;
}

int profile_filter(struct profile **profile, const struct filter *filter)
{
	return profile_filter_with(profile, filter, NULL);
}

int profile_filter_with(struct profile **profile, const struct filter *filter,
			const uint8_t *matches)
{
	const struct profile *from = *profile;

	if (filter_is_empty(filter))
		return 0;

	scoped_free uint8_t *strings = new_array(uint8_t, intern_count(&from->strings));
	scoped_free uint8_t *functions = new_array(uint8_t, intern_count(&from->strings));
	scoped_free uint8_t *locations = new_array(uint8_t, intern_count(&from->locations));
	scoped_free bool *label_sets = new_array(bool, intern_count(&from->label_sets));
	struct selection selection = { from, filter, strings, functions, locations, matches };
	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	for (size_t id = 0; id < intern_count(&from->label_sets); id++)
		label_sets[id] = labels_match(&selection, id);
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const struct profile_sample *sample = profile_sample(from, id);

		if (label_sets[sample->label_set] && stack_matches(&selection, sample))
			copy_sample(&copier, id, profile_values(from, id));
	}

	int r = pattern_check(filter->focus);

	if (r == 0)
		r = pattern_check(filter->ignore);
	if (r < 0) {
		profile_free(copier.to);
		return r;
	}
	profile_replace(profile, copier.to);
	return 0;
}
