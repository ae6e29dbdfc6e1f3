#include "daemon/cli/report/input_facts.h"

#include <sys/param.h>

#include "daemon/base/error.h"
#include "daemon/base/text.h"

#define DAEMON_COMMENT "command: unspool daemon"
#define MAX_LISTED_KEYS 30

static void key_note(struct input_facts *facts, const char *key)
{
	char start[100];

	snprintf(start, sizeof(start), "%.99s", key);
	if (intern_count(&facts->label_keys) <= MAX_LISTED_KEYS && strcmp(key, BASE_LABEL_KEY) != 0)
		intern_add_string(&facts->label_keys, start);
}

static void labels_note(struct input_facts *facts, const struct profile *profile, const char *label)
{
	for (size_t set = 0; !facts->has_label && set < intern_count(&profile->label_sets); set++) {
		size_t count;
		const struct profile_label *labels = profile_labels(profile, set, &count);

		for (size_t i = 0; i < count; i++) {
			facts->has_label |= !strcmp(profile_string(profile, labels[i].key), label);
			key_note(facts, profile_string(profile, labels[i].key));
		}
	}
}

void input_facts_add(struct input_facts *facts, const struct profile *profile, const char *label)
{
	bool has_samples = intern_count(&profile->samples);
	struct account account = profile_account(profile);

	facts->has_samples |= has_samples;
	facts->lacks_duration |= has_samples && profile->duration <= 0;
	facts->longest_period = MAX(facts->longest_period, account.longest_period);
	array_for_each(id, &profile->comments)
		facts->is_from_daemon |= !strcmp(profile_string(profile, *id), DAEMON_COMMENT);
	if (label)
		labels_note(facts, profile, label);
}

void input_facts_deinit(struct input_facts *facts)
{
	intern_deinit(&facts->label_keys);
}

void input_facts_add_labels(struct input_facts *facts, const struct input_facts *base)
{
	facts->has_samples |= base->has_samples;
	facts->has_label |= base->has_label;
	for (size_t id = 0; id < intern_count(&base->label_keys); id++)
		key_note(facts, intern_key(&base->label_keys, id));
}

int input_facts_check_label(const struct input_facts *facts, const char *label)
{
	size_t count = intern_count(&facts->label_keys);
	scoped_free char *keys = NULL;

	if (!label || facts->has_label || !facts->has_samples)
		return 0;
	for (size_t id = 0; id < MIN(count, MAX_LISTED_KEYS); id++)
		text_append(&keys, ", ", "%s", (const char *)intern_key(&facts->label_keys, id));
	return error_set(
		EINVAL,
		"the input has no label \"%s\"; give --by function, line, file or module%s%s%s",
		label, keys ? ", or one of its labels: " : ", since it has no labels at all",
		keys ?: "", count > MAX_LISTED_KEYS ? " and more" : "");
}
