/* What the reader of a report must be told beside its numbers, in words that every view shares. */
#pragma once

#include "daemon/profile/profile.h"

/* A comment that starts with this is a notice about a difference. */
#define COMPARISON_PREFIX "comparison: "

/*
 * The samples that were lost and the files that were left out, on both sides of a difference, and
 * what could not be compared. Each is a printable line that ends in a newline. The text is empty
 * if nothing is missing. The caller frees it.
 */
char *profile_notices(const struct profile *profile);

/* @share, from 0 to 1, as a percentage rounded up to a tenth, so that 0.0% means none. */
double percent_rounded_up(double share);
