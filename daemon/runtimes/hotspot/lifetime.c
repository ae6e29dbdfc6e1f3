#include "daemon/runtimes/hotspot/lifetime.h"

#include <sys/param.h>

#include "daemon/base/clock.h"

/* The sweeper cannot free an nmethod this soon after it ran, unless the cache is tight. */
#define MIN_SWEEP_TIME SECOND
/* A compilation gets its number when it is queued. One that is this old has left the queue. */
#define MARK_INTERVAL SECOND
/* A JVM that was calm for this long before its last check is taken to have been so to its end. */
#define CALM_BEFORE_END (2 * SECOND)

static void marks_update(struct object_history *objects, struct read_time time)
{
	if (time.before - objects->newer.time < MARK_INTERVAL)
		return;
	objects->older = objects->newer;
	objects->newer = (struct number_mark){ objects->highest, time.before };
}

bool history_update(struct jvm_history *history, const struct jvm_counters *counters,
		    struct read_time time)
{
	struct object_history *code = &history->objects[OBJECT_CODE];
	struct object_history *methods = &history->objects[OBJECT_METHOD];

	if (history->counters.start_time && counters->start_time != history->counters.start_time)
		return false;
	if (counters->cycles != history->counters.cycles)
		methods->calm_since = methods->kept_since = time.after;
	if (counters->frees != history->counters.frees) {
		code->kept_since = time.after;
		code->calm_since = history->has_sweeper && counters->is_cache_tight
					   ? time.after
					   : MAX(code->calm_since, methods->calm_since);
	}
	marks_update(code, time);
	marks_update(methods, time);
	history->counters = *counters;
	history->checked_at = time.before;
	return true;
}

void history_add_number(struct jvm_history *history, enum object_kind kind, uint64_t number)
{
	history->objects[kind].highest = MAX(history->objects[kind].highest, number);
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
		     enum object_kind kind, uint64_t number, uint64_t time)
{
	const struct object_history *objects = &history->objects[kind];
	bool may_be_swept = kind == OBJECT_CODE && history->has_sweeper &&
			    time < objects->kept_since && time + MIN_SWEEP_TIME < presence->from;
	const struct number_mark *mark = kind == OBJECT_METHOD && objects->newer.time <= time
						 ? &objects->newer
						 : &objects->older;

	return time >= presence->from || (time >= objects->calm_since && !may_be_swept) ||
	       (number && number <= mark->number &&
		mark->time + (kind == OBJECT_CODE ? MARK_INTERVAL / 2 : 0) <= time);
}

/* After the end, the object has not been seen at @time, so that sample proves nothing. */
void presence_confirm(struct presence *presence, uint64_t time)
{
	if (time <= presence->until) {
		presence->from = MIN(presence->from, time);
		presence->on_stack_at = MAX(presence->on_stack_at, time);
	}
}
