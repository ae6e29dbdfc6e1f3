/*
 * perf's names for the events that can trigger a sample.
 *
 * libpfm4 cannot replace this table. Version 4.13 lacks alignment-faults and emulation-faults,
 * refuses the modifier ":uk", and does not give perf's name of an event, which is the name of the
 * sample type.
 */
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

/*
 * False for the scheduler's events. They come from no interrupt, so the kernel fills in only the
 * address and the mode.
 */
bool event_has_registers(const struct event_choice *event);
