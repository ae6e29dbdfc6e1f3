/* Runs everything that reads an SPE file, for the fuzzer and for the test of mutated files. */
#pragma once

#include "daemon/sources/spe/dump.h"
#include "daemon/sources/spe/replay.h"

static inline bool sample_discard(struct sample_consumer *consumer, const struct sample *sample)
{
	(void)consumer;
	(void)sample;
	return true;
}

/* Dumps the file at @fd to @out, and replays it. Returns whether the file could be opened. */
static inline bool spe_exercise(int fd, const char *symfs_folder, FILE *out)
{
	scoped_free char *path = string_format("/proc/self/fd/%d", fd);
	scoped(spe_file_close) struct spe_file file;

	if (spe_file_open(&file, path) < 0)
		return false;
	spe_dump(&file, SPE_DUMP_TEXT, true, out);
	spe_dump(&file, SPE_DUMP_JSONL, false, out);

	scoped(symfs_close) struct symfs symfs;

	if (symfs_open(&symfs, symfs_folder) < 0)
		abort();

	scoped(source_drop) struct source *source = &spe_replay_new(&file, &symfs)->spe.source;

	source->ops->drain(source, &(struct sample_consumer){ .add = sample_discard });
	return true;
}
