/*
 * Marks what an input gives no means to verify. The samples concerned get the label `uncertain`,
 * and the profile gets a comment that every report shows beside its numbers.
 */
#pragma once

#include "daemon/profile/profile.h"

#define CAUTION_PREFIX "caution: "

#define UNCERTAIN_LABEL "uncertain"
/* Its values. The file that gave the names may not be the one that ran: */
#define UNCERTAIN_BINARY "binary"
/* The sample may belong to another task or mapping, as it is not known when it was taken: */
#define UNCERTAIN_TIME "time"

/* Adds the comment, and warns with it and with the @cure. */
void profile_add_caution(struct profile *profile, const char *text, const char *cure);
