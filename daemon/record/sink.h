/*
 * The interface of a sink, which receives each sample of a window together with the id of its
 * stack. The sinks are the sum that becomes the profile (tally.h), and the lines of JSON that
 * `record --samples` writes (sample_lines.h).
 */
#pragma once

#include "daemon/record/stack_table.h"
#include "daemon/sources/sample.h"

#define MAX_THREADS 32

/* The stack of one sample. */
struct stack_ref {
	unsigned int worker; /* the number of the thread that walked it, below MAX_THREADS */
	const struct stack_table *table; /* that worker's, which lives as long as the window */
	uint32_t id;
	enum unwind_status status;
	bool has_unknown; /* it has a frame such as [unknown python] */
	/* The first frame that is not interpreted. The stack may lack it if memory has run out. */
	const struct frame *leaf;
	bool keeps_time; /* the window wants the time of each sample */
};

struct sink {
	/*
	 * Several workers may call this at once, unless the samples carry registers. Neither
	 * argument outlives the call. It must not wait for a file system.
	 */
	void (*add)(struct sink *sink, const struct sample *sample, const struct stack_ref *stack);
	/*
	 * The main thread calls this after each drain, while the workers sleep, so a sink does its
	 * I/O here. @is_last says that the pipeline has stopped.
	 */
	void (*end_drain)(struct sink *sink, bool is_last);
};
