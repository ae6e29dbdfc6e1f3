/* Reads one input of `unspool report`, and makes a profile of it if it is perf.data. */
#pragma once

#include "daemon/cli/report/report_options.h"

/* If @folder is one that `perf record` has made, opens the recording in it. Otherwise returns -1.
 */
int perf_folder_open(int folder);

/* Reads a profile or a recording. Unlike profile_read(), it names the file in its messages. */
int report_file_read(int fd, const char *name, const struct report_options *options,
		     struct profile **result);
