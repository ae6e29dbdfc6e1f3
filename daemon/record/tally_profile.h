/* Turns a tally into a named profile. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/record/tally.h"
#include "daemon/symbols/symbolize.h"

/* Adds the tally's samples to @profile, whose sample types must be a count and a weight. */
void profile_add_tally(struct profile *profile, const struct tally *tally,
		       const struct symbolize_options *options);
