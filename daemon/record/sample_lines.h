/*
 * The sink of `record --samples`, which writes each sample as one line of JSON.
 *
 * Names are far cheaper to find for many frames at once, so lines wait for a quarter of a second.
 * The samples must carry their interrupted registers, which also keeps them on the main thread.
 */
#pragma once

#include <stdio.h>

#include "daemon/record/sink.h"
#include "daemon/sources/source.h"
#include "daemon/symbols/debug_dirs.h"

#define SAMPLE_LINE_START "{\"time\":"

/* Write errors stay in @file. The arguments must outlive the sink's use. */
struct sink *sample_lines_new(FILE *file, struct source *source, struct debug_dirs *debug_dirs);
/* Lines that the last drain did not write are dropped. */
void sample_lines_free(struct sink *sink);
