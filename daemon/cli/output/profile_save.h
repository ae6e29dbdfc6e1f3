/* Writes a command's profile, so that neither a full disk nor an empty result loses any data. */
#pragma once

#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"

#define DEFAULT_PROFILE_PATH "profile.pb.gz"

/*
 * Writes pprof, or the format that the output's extension stands for. If that fails, it tries the
 * folder for temporary files, and the error's message says where the profile is.
 */
int profile_save(const struct output_file *output, const struct profile *profile);

/* Returns the profile that @output would replace, or NULL if there is no such file or profile. */
struct profile *earlier_profile_read(const struct output_file *output);

/*
 * Call this before a result without samples replaces @output. It copies the earlier file to the
 * folder for temporary files and logs where, unless that file has no samples either. If it fails,
 * the caller must leave the earlier file in place.
 */
int earlier_file_rescue(const struct output_file *output);

/* Writes pprof in the folder for temporary files, and returns its path, or NULL on failure. */
char *profile_rescue(const struct profile *profile);

/* Prints the last line of a summary, which says how to look at the profile in @path. */
void next_step_print(const char *path, const char *report_options);
