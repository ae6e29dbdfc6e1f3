/* Runs all of a file through a timeline. */
#pragma once

#include "daemon/sources/spe/file.h"
#include "daemon/sources/spe/timeline.h"

/* The timeline must have a symfs, and cannot be advanced afterwards. */
void spe_replay(struct spe_file *file, struct spe_timeline *timeline);
