/*
 * The way of a sample from its source to a profile:
 *
 *   source -> walk (worker_pool.h) -> stack id (window.h) -> sinks (sink.h) -> window_profile.h
 *
 * A pipeline has no loop of its own. Call pipeline_drain() whenever pipeline_fd() is readable, and
 * at least every pipeline_tick(). The long tick is cheaper, as each drain starts with cold caches.
 * It needs the BPF sampler, which makes the descriptor readable when a file must be opened soon.
 * Writable code does not make it readable, so such code may be gone before a long tick ends.
 */
#pragma once

#include "daemon/base/clock.h"
#include "daemon/profile/profile.h"
#include "daemon/record/window.h"
#include "daemon/symbols/symbolize.h"
#include "unwind/policy.h"

#define PIPELINE_TICK (100 * MILLISECOND)
#define PIPELINE_LONG_TICK (500 * MILLISECOND)

struct pipeline;

/* All zeros is the default. */
struct pipeline_options {
	struct unwind_policy unwinding;
	uint64_t threads;     /* that unwind; 0 to choose the number from the source's rate */
	bool register_labels; /* make each of the source's registers a label */
	/* Take the memory of the unwinder's caches at once, so that it does not grow for hours. */
	bool preallocates;
	/* The processes of a source that reads stacks from a file. They have no budgets. */
	struct process_table *replayed;
	struct debug_dirs *debug_dirs; /* for unwind tables */
	bool may_wait;		       /* the source loses no samples while a table is downloaded */
};

/* How many samples of user mode there were, and how many of them got their vector registers. */
struct vector_counts {
	uint64_t user_samples, with_vectors;
};

/* Takes @source, even if it fails. */
int pipeline_open(struct source *source, const struct pipeline_options *options,
		  struct pipeline **result);
void pipeline_close(struct pipeline *pipeline);

static inline void pipeline_drop(struct pipeline **pipeline)
{
	pipeline_close(*pipeline);
}

/* Each sample goes to every window that has been added. The windows stay the caller's. */
void pipeline_add_window(struct pipeline *pipeline, struct window *window);
void pipeline_remove_window(struct pipeline *pipeline, const struct window *window);

int pipeline_fd(const struct pipeline *pipeline);
/* Returns how long the next drain may wait, which is at most @longest. */
uint64_t pipeline_tick(const struct pipeline *pipeline, uint64_t longest);
/*
 * Whether the drain of a tick may be put off, for up to PIPELINE_LONG_TICK. That is so while all
 * stacks are whole and native, and no process changes: generated code, for one, must be read early.
 */
bool pipeline_may_rest(const struct pipeline *pipeline);
void pipeline_start(struct pipeline *pipeline);
/* It can fail only if the source reads a file. */
int pipeline_drain(struct pipeline *pipeline);
/* Adds the part of each open wait that has passed. Call it just before a window ends or begins. */
void pipeline_sweep(struct pipeline *pipeline);
/* Also drains: afterwards every sample that was taken is in the windows, or counted as lost. */
void pipeline_stop(struct pipeline *pipeline);

struct source *pipeline_source(const struct pipeline *pipeline);
struct capture_counts pipeline_counts(const struct pipeline *pipeline);
struct vector_counts pipeline_vector_counts(const struct pipeline *pipeline);
/* How many of the processes that a live source follows still run. */
size_t pipeline_count_running(struct pipeline *pipeline);

/* Makes a named profile of @window, with the sample types and kernel names of the source. */
struct profile *pipeline_window_profile(struct pipeline *pipeline, const struct window *window,
					struct symbolize_options naming);
