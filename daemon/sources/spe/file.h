/*
 * A file of SPE data: perf.data with an SPE trace, or a raw buffer. A raw buffer is presented as
 * perf.data with no records and a single stream of one chunk.
 */
#pragma once

#include "daemon/sources/perf_data/file.h"
#include "daemon/sources/spe/decoder.h"

struct spe_file {
	struct perf_file perf;
	bool raw;
	uint64_t period; /* in operations; 0 if unknown */
	struct spe_faults faults;
};

#define SPE_FILE_INIT                                                                              \
	{                                                                                          \
		.perf.input.fd = -1                                                                \
	}

/* "-" is stdin. Close @file even if this fails. */
int spe_file_open(struct spe_file *file, const char *path);
void spe_file_close(struct spe_file *file);

/* These are perf_file_chunk() and perf_file_for_each_chunk(), extended to a raw buffer. */
struct trace_chunk spe_file_chunk(struct spe_file *file, size_t stream, size_t number);
void spe_file_for_each_chunk(struct spe_file *file, trace_chunk_visitor *visit, void *context);

/* Moves as much of @chunk as fits into @scanner. Returns false if nothing was left of it. */
bool spe_file_fill(struct spe_file *file, struct trace_chunk *chunk, struct spe_scanner *scanner);

/* Warns of the faults that were found. Fails if any read of the file has failed. */
int spe_file_finish(const struct spe_file *file);
