/* What output_formats[] needs for the viewers that show each thread's samples over time. */
#pragma once

#include "daemon/profile/profile.h"

extern const char *const trace_label_keys[];

/* Both warn if the samples have no times. The first compresses if @path ends in ".gz". */
int firefox_export(const struct profile *profile, const char *title, const char *path, FILE *file);
int perfetto_export(const struct profile *profile, const char *title, FILE *file);
