/* The list of the hottest functions in the summary of `unspool record`. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Prints the list to stderr, after any remark on stripped files. As in the table, an interpreter's
 * native frames count for their callers. @profile must come from the recorder, and have samples.
 */
void hottest_print(const struct profile *profile);
