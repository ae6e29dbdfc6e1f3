/* Selects a profile's samples by their labels and by what is on their stacks. */
#pragma once

#include "daemon/profile/pattern.h"
#include "daemon/profile/profile.h"

struct label_condition {
	char *key, *value;
};

/* Starts as zeros, which select everything. */
struct filter {
	ARRAY(struct label_condition) labels;
	/*
	 * As in pprof: a stack must have a frame whose function, source file or mapped file matches
	 * `focus`, and none that matches `ignore`. A compiler's clone, such as f.constprop.0, also
	 * goes by the name of its origin. Set them with pattern_compile(); we free them.
	 */
	struct pattern *focus, *ignore;
};

void filter_deinit(struct filter *filter);

/*
 * A sample must have one of the values given for each key. A value is the label's text or decimal
 * number, or a shell pattern. One for `cgroup` also takes in the groups below.
 */
void filter_add_label(struct filter *filter, const char *key, const char *value);

static inline bool filter_is_empty(const struct filter *filter)
{
	return !filter->labels.count && !filter->focus && !filter->ignore;
}

/*
 * Replaces `*profile` by one with just the selected samples. Fails, with a message to be freed and
 * the profile as it was, only if a pattern takes too long to match.
 */
int profile_filter(struct profile **profile, const struct filter *filter);

/* What the patterns make of @text. The verdicts on the texts of one frame are joined with `|`. */
uint8_t filter_judge_text(const struct filter *filter, const char *text);

/* As profile_filter(), where @verdicts has, for each location, the verdict on its other names. */
int profile_filter_with(struct profile **profile, const struct filter *filter,
			const uint8_t *verdicts);
