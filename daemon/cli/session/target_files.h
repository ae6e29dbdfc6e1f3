/* Keeps a recording's outputs off the files that the profiled program needs. */
#pragma once

#include "daemon/cli/session/session_options.h"
#include "daemon/os/output_file.h"

/*
 * Refuses an output that the target's command line names, such as its script or its data, or that
 * is the command's stdin. What an earlier recording wrote may always be replaced.
 */
int target_files_check(const struct output_file *output, const struct session_options *options);
