/* Finds the places in the kernel or in a file that an event's name stands for. */
#pragma once

#include "daemon/sources/probes/probe.h"

/* Whether @text has the form of a probe, and not that of a perf event with modifiers. */
bool is_probe_name(const char *text);

/*
 * @name is SUBSYSTEM:TRACEPOINT, uprobe:PATH:FUNCTION or usdt:PATH:PROVIDER:NAME. @weight is NULL,
 * ARGUMENT or ARGUMENT:UNIT. A path is looked for in the process @pid first, unless that is 0.
 */
int probe_find(const char *name, const char *weight, pid_t pid, struct probe **result);
int probe_find_memory(struct probe **result);
