/* Writes the profile that a command has made, so that a full disk does not lose it. */
#pragma once

#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"

#define DEFAULT_PROFILE_PATH "profile.pb.gz"

/*
 * @output was opened from @path, whose extension may ask for another format than pprof. Logs a
 * failure, and where the profile went instead.
 */
int profile_save(const struct output_file *output, const char *path, const struct profile *profile);

/* The profile that @output would replace; NULL if there is no file, or it is not a profile. */
struct profile *earlier_profile_read(const struct output_file *output);

/*
 * Call this before a result without samples replaces @output. It copies the earlier file to the
 * folder for temporary files and logs where, unless that file has no samples either. If it fails,
 * it logs why, and the file must stay.
 */
int earlier_file_rescue(const struct output_file *output);

/* Writes pprof in the folder for temporary files, and returns its path. NULL on failure. */
char *profile_rescue(const struct profile *profile);

/* The last line of a summary: how to look at what was saved. */
void next_step_print(const char *path, const char *report_options);
