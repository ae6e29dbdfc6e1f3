/* Folded text: a line for each stack, "root;...;leaf COUNT". */
#pragma once

#include "daemon/profile/profile.h"

/* Gives a profile of samples/count. Fails as pprof_parse() does. */
int folded_parse(const char *text, size_t size, struct profile **ret, char **error);

/*
 * Counts are samples, if the profile has that type. The lines are in order of their names; those of
 * a difference are signed, and the largest come first.
 */
void folded_write(const struct profile *profile, FILE *file);
