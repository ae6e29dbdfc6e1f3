#include "daemon/profile/reshape.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/pattern.h"

size_t profile_choose_type(const struct profile *profile, const char *name)
{
	size_t count = profile->sample_types.count;
	uint64_t type = name ? profile_find_type(profile, name) : profile_default_type(profile);

	return type < count || (count && parse_number(name, 0, count - 1, &type)) ? type : count;
}

int profile_narrow(struct profile **profile, const char *name)
{
	const struct profile *from = *profile;
	size_t count = from->sample_types.count, type = profile_choose_type(from, name);

	if (!count)
		return 0;
	if (type == count) {
		scoped_free char *types = profile_describe_types(from);

		return error_set(EINVAL, "it has no sample type \"%s\"; choose from %s", name,
				 types);
	}

	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	copier.to->sample_types.items[0] = copier.to->sample_types.items[type];
	copier.to->sample_types.count = 1;
	copier.to->default_sample_type = 0;
	copier.source_types = &type;
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		if (profile_values(from, id)[type])
			copy_sample(&copier, id, &profile_values(from, id)[type]);
	}
	profile_replace(profile, copier.to);
	return 0;
}

static uint32_t group_add(struct copier *copier, uint32_t set, const char *key)
{
	const struct profile_label *label = profile_find_label(copier->from, set, key);
	char number[PROFILE_NUMBER_SIZE];
	scoped_free char *name =
		label ? string_format("[%s: %.4096s]", key,
				      profile_label_text(copier->from, label, number))
		      : string_format("[no %s]", key);

	return profile_add_marker(copier->to, profile_add_string(copier->to, name));
}

void profile_group(struct profile **profile, const char *key)
{
	const struct profile *from = *profile;
	scoped(copier_deinit) struct copier copier = copier_make_new(from);
	scoped_free uint32_t *roots = new_array(uint32_t, intern_count(&from->label_sets));

	for (size_t set = 0; set < intern_count(&from->label_sets); set++)
		roots[set] = group_add(&copier, set, key);
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const struct profile_sample *sample = profile_sample(from, id);

		copy_stack(&copier, sample->locations, sample->depth);
		array_append(&copier.stack, roots[sample->label_set]);
		copy_sample_with_stack(&copier, id);
	}
	profile_replace(profile, copier.to);
}

/*
 * pprof matches the patterns against a name without its parameters, and without the leading dot of
 * ppc64's first ABI. Returns that part of @name, which the caller frees.
 */
static char *bare_name(const char *name)
{
	static const char *const parts[] = { "(anonymous namespace)", "operator()" };
	const char *start = name + (*name == '.'), *end = start;

	while (*end) {
		const char *part = parts[*end == 'o'];

		if (text_starts_with(end, part))
			end += strlen(part);
		else if (*end == '(')
			break;
		else
			end++;
	}
	return allocated(strndup(start, end - start));
}

static int whole_name_pattern(const struct profile *profile, string_id text, struct pattern **ret)
{
	scoped_free char *anchored = string_format("^(%s)$", profile_string(profile, text));

	return text ? pattern_compile(anchored, ret) : 0;
}

/* Sets @dropped, for each location, to the number of its innermost lines that are dropped. */
static int dropped_lines_find(const struct profile *profile, uint32_t *dropped)
{
	scoped(pattern_drop) struct pattern *drop = NULL, *keep = NULL;
	enum {
		UNTESTED,
		KEPT,
		DROPPED
	};
	scoped_free uint8_t *results = new_array(uint8_t, intern_count(&profile->strings));
	int r = whole_name_pattern(profile, profile->drop_frames, &drop);

	if (r == 0)
		r = whole_name_pattern(profile, profile->keep_frames, &keep);
	if (r < 0)
		return r;
	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		for (size_t i = 0; i < location->line_count; i++) {
			string_id name =
				profile_function(profile, location->lines[i].function)->name;

			if (name && results[name] == UNTESTED) {
				scoped_free char *bare = bare_name(profile_string(profile, name));
				bool is_dropped = pattern_matches(drop, bare) &&
						  !(keep && pattern_matches(keep, bare));

				results[name] = is_dropped ? DROPPED : KEPT;
			}
			if (results[name] == DROPPED)
				dropped[id] = i + 1;
		}
	}
	r = pattern_check(drop);
	return r < 0 ? r : pattern_check(keep);
}

static void stack_prune(struct copier *copier, const struct profile_sample *sample,
			const uint32_t *dropped)
{
	const uint32_t *locations = sample->locations;
	size_t kept = sample->depth;

	/* Matching frames at the root stay, or nothing would be left of the stack. */
	while (kept && dropped[locations[kept - 1]])
		kept--;
	while (kept && !dropped[locations[kept - 1]])
		kept--;

	uint32_t cut = kept ? locations[kept - 1] : 0;
	bool in_part = kept && dropped[cut] < profile_location(copier->from, cut)->line_count;

	copy_stack(copier, locations + kept - in_part, sample->depth - kept + in_part);
	if (in_part)
		copier->stack.items[0] = copy_location(copier, cut, dropped[cut]);
}

int profile_prune(struct profile **profile)
{
	const struct profile *from = *profile;

	if (!from->drop_frames)
		return 0;

	scoped_free uint32_t *dropped = new_array(uint32_t, intern_count(&from->locations));
	int r = dropped_lines_find(from, dropped);

	if (r < 0)
		return r;

	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		stack_prune(&copier, profile_sample(from, id), dropped);
		copy_sample_with_stack(&copier, id);
	}
	profile_replace(profile, copier.to);
	return 0;
}
