/* Names the frames of the profiles that `unspool report` reads, before any of them is selected. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/symbols/symbolize.h"

/*
 * Returns a symbolizer that finds files in @debug_dirs and through debuginfod, or NULL if there is
 * neither. A report then reads no file but its profiles.
 */
struct symbolizer *report_symbolizer_new(struct debug_dirs *debug_dirs);

/*
 * If *@profile came from gperftools, replaces it by one with the names from the files that are now
 * at its paths. @written is the time of the profile's own file, or 0 if it came through a pipe.
 */
void gperftools_profile_name(struct profile **profile, uint64_t written);
