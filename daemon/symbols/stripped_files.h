/* Tells the user when much of a profile lies in stripped files, and how to get their names. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Logs a line for each file whose unnamed functions have a large share of sample type @type. Time
 * in the kernel counts for the user function that entered it.
 */
void stripped_files_log(const struct profile *profile, size_t type);
