/*
 * A profile of activity says how much CPU time each owner took in each slot of time. It has one
 * sample type, records without stacks, and a time for each slot. So it is stored, filtered and
 * merged like any other profile, and is far smaller.
 */
#pragma once

#include "daemon/profile/profile.h"

/* The record with this label counts the time that was recorded, which tells a gap from idleness. */
#define RECORDED_LABEL "recorded"

/* The labels that the other records keep, ended by NULL. */
extern const char *const activity_label_keys[];

/* The slots start at multiples of `step`. The first and the last are cut short by the range. */
struct activity_slots {
	uint64_t since, until, step;
};

/*
 * Returns the activity of @from, which may itself be of activity. The samples of a profile without
 * times are spread evenly over it.
 */
struct profile *profile_activity(const struct profile *from, struct activity_slots slots);
