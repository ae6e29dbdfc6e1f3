/*
 * Marks results that the input gives no means to verify. The samples concerned get the label
 * UNCERTAIN_LABEL, and the profile gets a notice that every report shows beside its numbers.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Saved profiles hold this prefix in their comments, so it must not change. */
#define UNCERTAINTY_PREFIX "caution: "

#define UNCERTAIN_LABEL "uncertain"
/* The label has this value if the file that gave the names may not be the one that ran. */
#define UNCERTAIN_BINARY "binary"
/* The label has this value if a sample has no time, and so may be in another task or mapping. */
#define UNCERTAIN_TIME "time"

/* Adds @text to the profile as a notice, and logs it as a warning together with the @cure. */
void profile_add_uncertainty(struct profile *profile, const char *text, const char *cure);
