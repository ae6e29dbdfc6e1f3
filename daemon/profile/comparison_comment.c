#include "daemon/profile/comparison_comment.h"

#include <inttypes.h>

#include "daemon/base/text.h"

/* Saved differences hold this comment, so its wording must not change. */
#define PREFIX "difference: "
#define FORM(word, number)                                                                         \
	PREFIX "scaling " word "; the base covers %" PRIu64 " ns; values times " number            \
	       " and " number "; a sample counts " number " and " number

#define MAX_COMMENT_SIZE 256
/* No two durations or totals are further apart than this. */
#define MAX_FACTOR 0x1p64

const char *const scaling_names[] = { "none", "per-second", "equal-totals" };

bool comment_is_comparison(const char *comment)
{
	return text_starts_with(comment, PREFIX "scaling ");
}

bool profile_has_comparison(const struct profile *profile)
{
	array_for_each(id, &profile->comments) {
		if (comment_is_comparison(profile_string(profile, *id)))
			return true;
	}
	return false;
}

static bool are_factors(struct totals factors)
{
	return factors.current > 1 / MAX_FACTOR && factors.current < MAX_FACTOR &&
	       factors.base > 1 / MAX_FACTOR && factors.base < MAX_FACTOR;
}

static bool comment_parse(const char *comment, struct comparison *ret)
{
	struct comparison parsed = { 0 };
	char name[16];

	/* NOLINTNEXTLINE(cert-err34-c): a factor that is out of range is refused below. */
	if (sscanf(comment, FORM("%15[a-z-]", "%lf"), name, &parsed.base_duration,
		   &parsed.factor.current, &parsed.factor.base, &parsed.count_of_sample.current,
		   &parsed.count_of_sample.base) != 6)
		return false;
	while (parsed.scaling < ARRAY_SIZE(scaling_names) &&
	       strcmp(name, scaling_names[parsed.scaling]) != 0)
		parsed.scaling++;
	if (parsed.scaling == ARRAY_SIZE(scaling_names) || !are_factors(parsed.factor) ||
	    !are_factors(parsed.count_of_sample))
		return false;
	*ret = parsed;
	return true;
}

struct comparison profile_comparison(const struct profile *profile)
{
	struct comparison comparison = { .factor = { 1, 1 }, .count_of_sample = { 1, 1 } };
	size_t count = 0;

	array_for_each(id, &profile->comments) {
		const char *comment = profile_string(profile, *id);

		/* A merge of differences does not say which of its samples were scaled by what. */
		if (comment_is_comparison(comment) &&
		    (count++ || intern_size(&profile->strings, *id) > MAX_COMMENT_SIZE ||
		     !comment_parse(comment, &comparison)))
			return (struct comparison){ .factor = { 1, 1 } };
	}
	return comparison;
}

void profile_set_comparison(struct profile *profile, struct comparison comparison)
{
	scoped_free char *comment = string_format(
		FORM("%s", "%.12g"), scaling_names[comparison.scaling], comparison.base_duration,
		comparison.factor.current, comparison.factor.base,
		comparison.count_of_sample.current, comparison.count_of_sample.base);
	size_t kept = 0;

	array_for_each(id, &profile->comments) {
		if (!comment_is_comparison(profile_string(profile, *id)))
			profile->comments.items[kept++] = *id;
	}
	profile->comments.count = kept;
	profile_add_comment(profile, comment);
}
