/*
 * Finds the threads that only wait for work. There are often many, and their time would bury that
 * of the threads that wait for something that matters.
 *
 * A thread is a candidate if it spent nearly all its time in a few long sleeps at one stack, and
 * not for a lock. It is idle if several candidates have that stack, as in a pool. It is also idle
 * if it never ran, unless that holds for its whole process, which may then be hung. In a profile of
 * many processes, such as a machine's, even that is usual.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Gives those sleeps IDLE_LABEL. The profile must have waits, and names. */
void profile_label_idle_threads(struct profile **profile);

/* Returns a copy without the idle sleeps, or NULL if none or all of the samples are such. */
struct profile *profile_without_idle(const struct profile *profile);

bool sample_is_idle(const struct profile *profile, uint32_t id);
