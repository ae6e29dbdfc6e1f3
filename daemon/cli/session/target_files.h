/* Keeps a session's outputs from replacing a file that the profiled program needs. */
#pragma once

#include "daemon/cli/session/session_options.h"
#include "daemon/os/output_file.h"

/*
 * Refuses an output that the target's command line names, such as its script or its data, or that
 * is the command's stdin. A file that an earlier session wrote may always be replaced.
 */
int target_files_check(const struct output_file *output, const struct session_options *options);
