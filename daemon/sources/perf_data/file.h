/*
 * Reads a perf.data file, in either of its forms: the one that perf writes to a file, and the one
 * that it writes to a pipe. Linux documents both in
 * tools/perf/Documentation/perf.data-file-format.txt.
 *
 * The reader knows no particular kind of sample or trace. It makes one pass to check the file and
 * to index its hardware traces; after that, the caller visits the records or reads the traces. The
 * contents are untrusted, and may even change between the passes.
 */
#pragma once

#include "daemon/sources/perf_data/header.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAX_STREAMS 8192

/* The hardware trace of one CPU or thread. Each AUXTRACE record holds one chunk of it. */
struct trace_stream {
	int cpu;		/* -1 for a thread's stream */
	ARRAY(uint64_t) chunks; /* the positions of those records */
};

struct trace_chunk {
	uint64_t position, size; /* in the file */
	uint64_t padding;	 /* zeros that follow the data, and are not part of the stream */
	uint64_t offset;	 /* of its start, in the stream */
	pid_t tid;		 /* -1 if perf named none */
	bool continued;		 /* the stream's next chunk follows without a gap */
};

/* Starts as zeros, apart from `input`. */
struct perf_file {
	struct perf_input input;
	struct perf_header header;
	struct perf_losses losses;
	uint64_t first_mapping; /* the position of the first record of a mapping; 0 if none */

	ARRAY(struct trace_stream) streams;
	struct intern stream_keys;
	struct intern breaks; /* where the kernel says that a stream stops in mid-record */
};

/*
 * Returns 1 if @input starts as perf.data does, and 0 if it does not. Fails if it is a variant of
 * perf.data that cannot be read, or is compressed.
 */
int perf_file_detect(struct perf_input *input);

/* Reads the header of file->input, and indexes its records. Warns if the file is damaged. */
int perf_file_read(struct perf_file *file);
/* Also closes the input. */
void perf_file_close(struct perf_file *file);

/* Starts a walk over all the records. The header must have been read. */
struct perf_walk perf_file_walk(struct perf_file *file);
/* Warns if @walk has ended because the file is damaged. */
int perf_file_end_walk(const struct perf_file *file, const struct perf_walk *walk);

/* Passes the records of tasks to @apply, in order of time. */
void perf_file_for_each_task_record(struct perf_file *file, task_record_visitor *apply,
				    void *context);

struct trace_chunk perf_file_chunk(struct perf_file *file, size_t stream, size_t number);

/* Returns whether to go on to the next chunk. */
typedef bool trace_chunk_visitor(void *context, size_t stream, struct trace_chunk chunk);

/* Visits the chunks of all streams, in the order of the file. */
void perf_file_for_each_chunk(struct perf_file *file, trace_chunk_visitor *visit, void *context);
