#include "daemon/runtimes/hotspot/lifetime.h"

#include <sys/param.h>

#include "daemon/base/clock.h"

/* The sweeper cannot free an nmethod this soon after it ran, unless the cache is tight. */
#define MIN_SWEEP_TIME SECOND
/* A JVM that was calm for this long before its last check is taken to have been so to its end. */
#define CALM_BEFORE_END (2 * SECOND)

bool history_update(struct jvm_history *history, const struct jvm_counters *counters,
		    struct read_time time)
{
	struct object_history *code = &history->objects[OBJECT_CODE];
	struct object_history *methods = &history->objects[OBJECT_METHOD];

	if (history->counters.start_time && counters->start_time != history->counters.start_time)
		return false;
	if (counters->cycles != history->counters.cycles)
		methods->kept_since = time.after;
	if (counters->unloads != history->counters.unloads)
		methods->calm_since = methods->kept_since;
	if (counters->frees != history->counters.frees) {
		code->kept_since = time.after;
		code->calm_since = history->has_sweeper && counters->is_cache_tight
					   ? time.after
					   : MAX(code->calm_since, methods->kept_since);
	}
	history->counters = *counters;
	history->checked_at = time.before;
	return true;
}

/* The JVM has ended since its last check, so nothing can be read again. */
static bool outlasts_last_check(const struct presence *presence, const struct jvm_history *history,
				uint64_t time)
{
	uint64_t calm_since = MAX(history->objects[OBJECT_CODE].calm_since,
				  history->objects[OBJECT_METHOD].calm_since);

	return (!calm_since || calm_since + CALM_BEFORE_END < history->checked_at) &&
	       presence->on_stack_at && time <= history->checked_at + MIN_SWEEP_TIME &&
	       (presence->until == history->checked_at ||
		time <= presence->on_stack_at + MIN_SWEEP_TIME);
}

bool presence_is_current(struct presence *presence, const struct jvm_history *history,
			 enum object_kind kind, uint64_t time)
{
	if (presence->on_stack_at > history->objects[kind].kept_since)
		presence->until = history->checked_at;
	return time <= presence->until ||
	       (history->has_ended && outlasts_last_check(presence, history, time));
}

bool presence_covers(const struct presence *presence, const struct jvm_history *history,
		     enum object_kind kind, uint64_t time)
{
	const struct object_history *objects = &history->objects[kind];
	bool may_be_swept = kind == OBJECT_CODE && history->has_sweeper &&
			    time < objects->kept_since && time + MIN_SWEEP_TIME < presence->from;

	return time >= presence->from || (time >= objects->calm_since && !may_be_swept);
}

/* After the end, the object has not been seen at @time, so that sample proves nothing. */
void presence_confirm(struct presence *presence, uint64_t time)
{
	if (time <= presence->until) {
		presence->from = MIN(presence->from, time);
		presence->on_stack_at = MAX(presence->on_stack_at, time);
	}
}
