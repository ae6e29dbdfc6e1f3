/*
 * A profile of wall time has the sample types off_cpu and wall after samples and cpu, and these
 * labels. Saved profiles hold the texts, so they must not change.
 */
#pragma once

#include "daemon/profile/profile.h"

#define STATE_LABEL "state"
#define IDLE_LABEL "idle"   /* see idle_threads.h */
#define WAKER_LABEL "waker" /* see wakers.h */
#define WAKER_THREAD_LABEL "waker_thread"

enum {
	RUNNING_INDEX,
	RUNNABLE_INDEX,
	SLEEPING_INDEX = 5,
	STATE_NAME_COUNT = 7
};

/* The values of STATE_LABEL. */
extern const char *const state_names[STATE_NAME_COUNT];

bool profile_has_waits(const struct profile *profile);

/* Returns the index of the state in a label @set, or STATE_NAME_COUNT if it has none of those. */
size_t label_set_state(const struct profile *profile, uint32_t set);

/*
 * If `*profile` is of CPU time only, gives it the sample types of wall time, and a notice that its
 * waits are missing. Returns whether it has done so.
 */
bool profile_add_wait_types(struct profile **profile);

/* Does that if @other has waits, so that the two can be merged. */
static inline bool profile_match_waits(struct profile **profile, const struct profile *other)
{
	return profile_has_waits(other) && profile_add_wait_types(profile);
}
