/* What `unspool report` notes of each input file, because merging and selecting would lose it. */
#pragma once

#include "daemon/profile/profile.h"

/* Starts as zeros. */
struct input_facts {
	bool has_samples;
	bool lacks_duration;	 /* a file that has samples does not say for how long it ran */
	bool is_from_daemon;	 /* so its length is that of a range of time, and not of a job */
	uint64_t longest_period; /* at which samples were really taken */

	bool has_label;		  /* the one of --by */
	struct intern label_keys; /* the first few, while that label has not been found */
};

/* @label is the key that --by names, or NULL. */
void input_facts_add(struct input_facts *facts, const struct profile *profile, const char *label);
void input_facts_deinit(struct input_facts *facts);

/* Adds what the @base says of labels, since it is enough if one side has the label. */
void input_facts_add_labels(struct input_facts *facts, const struct input_facts *base);

/* Fails with a list of the input's labels if it has samples, but none with @label. */
int input_facts_check_label(const struct input_facts *facts, const char *label);
