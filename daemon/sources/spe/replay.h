/* The source of the SPE samples in a file. Drain it once, which yields all of them. */
#pragma once

#include "daemon/sources/perf_data/mappings.h"
#include "daemon/sources/spe/file.h"
#include "daemon/sources/spe/timeline.h"

struct spe_replay {
	struct spe_source spe;
	struct spe_file *file;
	struct spe_timeline timeline;
	struct perf_mappings mappings;
	struct replayed_stream *streams;
};

/* Borrows @file and @symfs. Close it through its struct source. */
struct spe_replay *spe_replay_new(struct spe_file *file, struct symfs *symfs);
