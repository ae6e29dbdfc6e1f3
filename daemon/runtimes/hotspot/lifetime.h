/*
 * Decides whether what was read from a JVM was also there when a sample was taken.
 *
 * Code and methods are read after the sample, and are cached for later ones. Meanwhile the JVM can
 * free them, and put others of the very same shape at their addresses. Neither ever moves, so one
 * that was seen before the sample and after it was there in between. The other cases rest on the
 * JVM's counters:
 *
 * - What is on a stack can be unloaded only by a collection that starts later. Up to 17 a sweeper
 *   frees code too, but it needs several passes, which are far apart unless the cache is tight.
 * - Nothing has been replaced while nothing has been freed.
 *
 * The numbers that classes and compilations get in order prove nothing. A compilation may wait in
 * its queue for seconds, and an unloaded class keeps its number while its names are reused.
 *
 * Times are those of the samples' clock.
 */
#pragma once

#include "daemon/runtimes/hotspot/counters.h"

/* The times around one request. Its reads took place in between, and the counters came last. */
struct read_time {
	uint64_t before, after;
};

/* What is known about one blob or method. */
struct presence {
	uint64_t from, until; /* it was there at all times in between, if there are any */
	uint64_t on_stack_at; /* the latest sample that is known to have run it; 0 for none */
};

enum object_kind {
	OBJECT_CODE,
	OBJECT_METHOD,
	OBJECT_KIND_COUNT
};

/* Starts as zeros, apart from `has_sweeper`. */
struct jvm_history {
	bool has_sweeper;
	bool has_ended;
	uint64_t checked_at; /* all of the following holds up to this time */
	struct jvm_counters counters;
	struct object_history {
		/* What was on a stack at this time or later was not replaced soon after. */
		uint64_t calm_since;
		/* Such an object has not been freed at all. */
		uint64_t kept_since;
	} objects[OBJECT_KIND_COUNT];
};

/* Takes in the counters of a request. Returns false if they are those of another JVM. */
bool history_update(struct jvm_history *history, const struct jvm_counters *counters,
		    struct read_time time);

static inline struct presence presence_new(struct read_time time)
{
	return (struct presence){ .from = time.after, .until = time.before };
}

/* Returns false if the object has to be read again for a sample at @time. */
bool presence_is_current(struct presence *presence, const struct jvm_history *history,
			 enum object_kind kind, uint64_t time);

/* Whether a current object was there at @time. */
bool presence_covers(const struct presence *presence, const struct jvm_history *history,
		     enum object_kind kind, uint64_t time);

/* Notes that the sample at @time, which the presence covers, has run the object. */
void presence_confirm(struct presence *presence, uint64_t time);
