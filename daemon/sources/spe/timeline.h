/*
 * Merges SPE's streams with the kernel's records of tasks in order of time, and works out which
 * thread each SPE record belongs to.
 *
 * The caller applies the kernel's records in order of time. Before one takes effect, each stream
 * that it affects is decoded up to that time and no further, so no part of a stream has to be
 * stored.
 */
#pragma once

#include "daemon/sources/perf_data/clock.h"
#include "daemon/sources/spe/decoder.h"
#include "daemon/sources/spe/source.h"

/* The SPE data of one CPU or thread. Its owner embeds it, and sets the first four fields. */
struct spe_stream {
	struct spe_decoder decoder;
	/* Adds bytes to the decoder's scanner. Returns false if there are none, for now. */
	bool (*fill)(struct spe_stream *stream);
	/* An untimed record counts as older than the task records whose position is after this. */
	uint64_t position;
	pid_t default_tid; /* -1 if there is none */

	pid_t running;	   /* the thread on its CPU; -1 if unknown */
	bool has_switched; /* `running` comes from a switch record, not from a context packet */
	bool record_waits; /* the decoder holds a record whose time has not come yet */
	uint64_t time;	   /* of the last record */
};

/* Call spe_timeline_init(), and then change the settings. */
struct spe_timeline {
	struct perf_clock clock;
	uint64_t time_limit; /* a later timestamp is corrupt */
	bool use_context;    /* the tids in context packets are those of our pid namespace */
	pid_t default_tid;   /* for records whose stream has none; not positive if there is none */

	struct spe_source *spe;
	ARRAY(struct spe_stream *) streams, by_cpu;
	uint64_t first_time, last_time; /* of the SPE records so far */
};

/* The records go to @spe. */
void spe_timeline_init(struct spe_timeline *timeline, struct spe_source *spe);
void spe_timeline_deinit(struct spe_timeline *timeline);

/* @stream must stay in place for as long as the timeline is advanced. */
void spe_timeline_add_stream(struct spe_timeline *timeline, struct spe_stream *stream);

/*
 * Advances to the time of @record, and applies it to the threads. The caller then applies it to the
 * processes.
 */
void spe_timeline_apply(struct spe_timeline *timeline, const struct task_record *record);

/* Yields all the records before @time, and all the untimed ones before @position. */
void spe_timeline_advance(struct spe_timeline *timeline, uint64_t time, uint64_t position);
