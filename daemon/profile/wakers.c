#include "daemon/profile/wakers.h"

#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/profile/language.h"
#include "daemon/profile/waits.h"

/* The text has the innermost names. These limits also apply to one that is read from a file. */
#define MAX_NAMES 96
#define MAX_NAME_WIDTH 160
#define FRAME_PREFIX "waker: "

static void name_prepend(char **text, const char *name, bool is_kernel)
{
	scoped_free char *shortened = text_shortened(name, MAX_NAME_WIDTH), *rest = *text;

	for (char *at = shortened; (at = strchr(at, ';'));)
		*at = ':';
	*text = string_format("%s%s%s%s", shortened, is_kernel ? KERNEL_NAME_SUFFIX : "",
			      rest ? ";" : "", rest ?: "");
}

char *waker_describe(const struct profile *profile, const uint32_t *locations, size_t depth,
		     const bool *is_interpreter)
{
	bool folds = false;
	char *text = NULL;
	size_t count = 0;

	for (size_t i = 0; is_interpreter && i < depth; i++)
		folds |= !is_interpreter[locations[i]] &&
			 location_language(profile, profile_location(profile, locations[i]));
	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *location = profile_location(profile, locations[i]);

		if (folds && is_interpreter[locations[i]])
			continue;
		for (size_t line = 0; line < location->line_count && count++ < MAX_NAMES; line++) {
			string_id name =
				profile_function(profile, location->lines[line].function)->name;

			name_prepend(&text, profile_string(profile, name),
				     location_is_kernel(profile, location));
		}
	}
	return text;
}

static const char *label_text(const struct profile *profile, uint32_t set, const char *key,
			      const char *otherwise)
{
	const struct profile_label *label = profile_find_label(profile, set, key);

	return label && label->text ? profile_string(profile, label->text) : otherwise;
}

static void frame_append(struct copier *copier, char *name)
{
	scoped_free char *owned = name;

	array_append(&copier->stack,
		     profile_add_marker(copier->to, profile_add_string(copier->to, owned)));
}

/* Puts the frames of the waker in a label @set into `copier->stack`, leaf first. */
static void waker_frames_add(struct copier *copier, uint32_t set)
{
	const struct profile *from = copier->from;
	const char *text = label_text(from, set, WAKER_LABEL, "");
	size_t length = strnlen(text, (size_t)MAX_NAMES * MAX_NAME_WIDTH * 4);

	copier->stack.count = 0;
	if (!length)
		return;
	while (length && copier->stack.count < MAX_NAMES) {
		const char *semicolon = memrchr(text, ';', length),
			   *name = semicolon ? semicolon + 1 : text;

		frame_append(copier,
			     string_format(FRAME_PREFIX "%.*s", (int)(text + length - name), name));
		length = semicolon ? (size_t)(semicolon - text) : 0;
	}
	frame_append(copier, string_format("[%.64s until woken by %.64s]",
					   label_text(from, set, STATE_LABEL, "waiting"),
					   label_text(from, set, WAKER_THREAD_LABEL, "a thread")));
}

void profile_append_wakers(struct profile **profile)
{
	const struct profile *from = *profile;
	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const struct profile_sample *sample = profile_sample(from, id);

		waker_frames_add(&copier, sample->label_set);
		for (size_t i = 0; i < sample->depth; i++)
			array_append(&copier.stack,
				     copy_location(&copier, sample->locations[i], 0));
		copy_sample_with_stack(&copier, id);
	}
	profile_replace(profile, copier.to);
}
