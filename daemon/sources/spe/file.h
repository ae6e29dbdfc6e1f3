/*
 * A file of SPE data: a raw buffer, or perf.data as a file or a pipe.
 *
 * It holds streams, one for each CPU or thread, in chunks. Opening it checks that it can be read
 * and finds the chunks; their positions, eight bytes each, are all that is kept of the data.
 */
#pragma once

#include "daemon/sources/perf_data/header.h"

#define SPE_MAX_STREAMS 8192

struct spe_file_stream {
	int cpu; /* -1 for a thread's, and for a raw buffer */
	ARRAY(uint64_t) chunks;
};

struct spe_file {
	struct spe_input input;
	bool raw;
	struct perf_header header;
	ARRAY(struct spe_file_stream) streams;
	struct intern stream_keys;
	struct intern breaks;	/* where the kernel says that a stream stops in mid-record */
	uint64_t first_mapping; /* the position of the first record of one; 0 if there is none */
	struct spe_faults faults;
};

struct spe_chunk {
	uint64_t position, size; /* of the bytes that are yet to be read */
	uint64_t padding;	 /* zeros that follow them, and are no part of the stream */
	uint64_t offset;	 /* of its start, in the stream */
	pid_t tid;		 /* -1 if perf named none */
	bool continued;		 /* by the stream's next chunk, without a gap */
};

/* "-" is stdin. Close it in either case. */
int spe_file_open(struct spe_file *file, const char *path);
void spe_file_close(struct spe_file *file);

/* A walk through all its records. */
struct perf_walk spe_file_walk(struct spe_file *file);

struct spe_chunk spe_file_chunk(struct spe_file *file, size_t stream, size_t number);

/* Moves as much of the chunk as fits to the scanner. False if nothing was left of it. */
bool spe_file_fill(struct spe_file *file, struct spe_chunk *chunk, struct spe_scanner *scanner);

/* Calls @visit for each chunk, in the order of the file, until it returns false. */
void spe_file_for_each_chunk(struct spe_file *file,
			     bool (*visit)(void *context, size_t stream, struct spe_chunk chunk),
			     void *context);

/* Warns of the faults that were met. Fails, with a message, if a read did. */
int spe_file_finish(const struct spe_file *file);
