#include "daemon/service/server/query.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/parse_time.h"

#define DEFAULT_LENGTH (15 * 60 * SECOND)

const char *const query_label_keys[] = { "pid",	 "tid",		 "comm",   "thread", "cgroup",
					 "unit", "container_id", "unwind", "state",  "idle",
					 NULL };

static int selector_parse(struct query *query, const char *key, const char *value)
{
	enum pattern_role role = pattern_role_named(key);

	if (role < PATTERN_ROLES && query->filter.patterns[role])
		return error_set(EINVAL, "%s is given twice; join the two with |", key);
	if (role < PATTERN_ROLES)
		return *value ? pattern_compile(value, &query->filter.patterns[role]) : 0;
	for (size_t i = 0; query_label_keys[i]; i++) {
		if (!strcmp(key, query_label_keys[i])) {
			filter_add_label(&query->filter, key, value);
			return 0;
		}
	}
	return error_set(
		EINVAL,
		"there is no parameter \"%.40s\"; use since, until, focus, ignore, show, hide, pid, tid, comm, thread, cgroup, unit, container_id, unwind, state or idle",
		key);
}

/* A query's "+" arrives as a space, also where it was typed as the sign of a zone. */
static char *time_as_typed(const char *text, uint64_t now)
{
	if (!text)
		return NULL;

	char *copy = allocated(strdup(text)), *space = strrchr(copy, ' ');
	uint64_t time;

	if (space && !parse_time(text, now, &time)) {
		*space = '+';
		if (!parse_time(copy, now, &time))
			*space = ' ';
	}
	return copy;
}

static int times_parse(struct query *query, const char *given_since, const char *given_until)
{
	uint64_t now = clock_now(CLOCK_REALTIME);
	scoped_free char *since = time_as_typed(given_since, now);
	scoped_free char *until = time_as_typed(given_until, now);
	bool is_instant = since && until && !strcmp(since, until);
	struct time_range_text text = { since, is_instant ? NULL : until, "" };

	query->until = now;

	int r = parse_time_range(&text, now, &query->since, &query->until);

	if (r < 0)
		return r;
	if (is_instant)
		query->until = query->since;
	if (!since)
		query->since = query->until - MIN(query->until, DEFAULT_LENGTH);
	if (query->since > query->until)
		return error_set(
			EINVAL,
			"since lies in the future; give an earlier time, or give until too");
	return 0;
}

int query_parse(struct query *query, const struct request *request)
{
	scoped_free argument_list arguments = request_arguments(request);
	const char *since = NULL, *until = NULL;
	int r = 0;

	array_for_each(argument, &arguments) {
		if (!strcmp(argument->key, "since"))
			since = argument->value;
		else if (!strcmp(argument->key, "until"))
			until = argument->value;
		else if (*argument->key && r == 0)
			r = selector_parse(query, argument->key, argument->value);
	}
	return r < 0 ? r : times_parse(query, since, until);
}
