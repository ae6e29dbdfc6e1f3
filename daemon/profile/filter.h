/* Selects a profile's samples by their labels and stacks, and the frames of those stacks. */
#pragma once

#include "daemon/profile/pattern.h"
#include "daemon/profile/profile.h"

struct label_condition {
	char *key, *value;
};

/* A zeroed filter selects everything. */
struct filter {
	ARRAY(struct label_condition) labels;
	/*
	 * As in pprof, a stack must have a frame whose function, source file or mapped file matches
	 * `focus`, and none that matches `ignore`. A compiler's clone, such as f.constprop.0, also
	 * matches by the name of its origin. Set these with pattern_compile(); filter_deinit()
	 * frees them.
	 */
	struct pattern *focus, *ignore;
	/*
	 * Of the stacks that are selected, only the frames that match `show` and do not match
	 * `hide` stay. Each inlined call counts as a frame. A sample without any such frame is left
	 * out.
	 */
	struct pattern *show, *hide;
};

void filter_deinit(struct filter *filter);

/*
 * Adds a condition. For each key, a sample must have one of the values that were added. A value is
 * the label's text or decimal number, or a shell pattern. A value for `cgroup` also selects the
 * cgroups below it.
 */
void filter_add_label(struct filter *filter, const char *key, const char *value);

static inline bool filter_selects_frames(const struct filter *filter)
{
	return filter->show || filter->hide;
}

static inline bool filter_is_empty(const struct filter *filter)
{
	return !filter->labels.count && !filter->focus && !filter->ignore &&
	       !filter_selects_frames(filter);
}

/*
 * Replaces `*profile` by one with only the selected samples. Fails only if a pattern takes too long
 * to match, and then leaves the profile unchanged.
 */
int profile_filter(struct profile **profile, const struct filter *filter);

/* Returns flags that say which of the patterns match @text. Flags can be combined with `|`. */
uint8_t filter_match_text(const struct filter *filter, const char *text);

/* The matches of names which the profile does not hold, such as the texts of a report's rows. */
struct other_names {
	/* The frames of location N, outermost first, have flags[starts[N]..starts[N + 1]). */
	const uint8_t *flags; /* from filter_match_text() */
	const size_t *starts;
};

/* Like profile_filter(), for frames that also go by other @names. */
int profile_filter_with(struct profile **profile, const struct filter *filter,
			const struct other_names *names);
