/* Finds a function or a USDT probe in a file, and adds each of its places to a probe. */
#pragma once

#include "daemon/sources/probes/probe.h"

/* @text is PATH:FUNCTION for the first, and PATH:PROVIDER:NAME for the second. */
int uprobe_find_function(struct probe *probe, const char *text, pid_t pid);
int uprobe_find_marker(struct probe *probe, const char *text, pid_t pid);
