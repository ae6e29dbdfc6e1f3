#include "daemon/sources/perf_event/event_name.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

#include "unwind/cursor.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ "cpu-clock", "", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", "", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS) },
	{ "cgroup-switches", "", SOFTWARE(CGROUP_SWITCHES) },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", "", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES) },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
};

/* In the order of enum perf_hw_cache_id, and of the operations and results. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static bool generic_event_find(const char *name, struct event_choice *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		if (strcasecmp(name, generic_events[i].name) != 0 &&
		    strcasecmp(name, generic_events[i].alias) != 0)
			continue;
		snprintf(event->name, sizeof(event->name), "%s", generic_events[i].name);
		event->type = generic_events[i].type;
		event->config = generic_events[i].config;
		return true;
	}
	return false;
}

static bool cache_event_find(const char *name, struct event_choice *event)
{
	event->type = PERF_TYPE_HW_CACHE;
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t access = 0; access < 2 * ARRAY_SIZE(accesses); access++) {
			size_t operation = access / 2, result = access % 2;

			snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache],
				 accesses[operation][result]);
			event->config = cache | operation << 8 | result << 16;
			if (!strcasecmp(name, event->name))
				return true;
		}
	}
	return false;
}

static bool raw_event_parse(const char *name, struct event_choice *event)
{
	size_t digits = strspn(name + 1, "0123456789abcdefABCDEF");

	if (name[0] != 'r' || !digits || digits > 16 || name[1 + digits])
		return false;
	event->type = PERF_TYPE_RAW;
	event->config = strtoull(name + 1, NULL, 16);
	memcpy(event->name, name, digits + 2);
	return true;
}

bool event_parse(const char *text, struct event_choice *event)
{
	struct event_choice parsed = { 0 };
	char name[sizeof(parsed.name)] = "";
	size_t length = strcspn(text, ":");

	if (!length || length >= sizeof(name))
		return false;
	memcpy(name, text, length);
	if (text[length]) {
		const char *modifiers = text + length + 1;

		if (!*modifiers || modifiers[strspn(modifiers, "uk")])
			return false;
		parsed.exclude_user = !strchr(modifiers, 'u');
		parsed.exclude_kernel = !strchr(modifiers, 'k');
	}
	if (!generic_event_find(name, &parsed) && !cache_event_find(name, &parsed) &&
	    !raw_event_parse(name, &parsed))
		return false;
	*event = parsed;
	return true;
}

bool event_is_clock(const struct event_choice *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						     event->config == PERF_COUNT_SW_TASK_CLOCK);
}

enum trigger event_trigger(const struct event_choice *event)
{
	if (event_is_clock(event))
		return TRIGGER_CLOCK;
	return event->type == PERF_TYPE_SOFTWARE ? TRIGGER_HIT : TRIGGER_OVERFLOW;
}

bool event_has_registers(const struct event_choice *event)
{
	return event->type != PERF_TYPE_SOFTWARE ||
	       (event->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
		event->config != PERF_COUNT_SW_CPU_MIGRATIONS &&
		event->config != PERF_COUNT_SW_CGROUP_SWITCHES);
}
