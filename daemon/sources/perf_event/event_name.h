/* perf's names for the events that can trigger a sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi.h"

struct event_choice {
	char name[48]; /* as perf spells it, without modifiers */
	uint32_t type;
	uint64_t config;
	bool exclude_user, exclude_kernel;
};

/* Takes a name in any letter case, or rHEX, and then perhaps ":u" or ":k". */
bool event_parse(const char *text, struct event_choice *event);

/* Whether the event counts nanoseconds. */
bool event_is_clock(const struct event_choice *event);

enum trigger event_trigger(const struct event_choice *event);

/* The scheduler's events come from no interrupt, and make up their registers but for the address.
 */
bool event_has_registers(const struct event_choice *event);
