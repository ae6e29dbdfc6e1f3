/* Looks up the kernel's tracepoints and their fields, in tracefs. */
#pragma once

#include "daemon/sources/probes/probe.h"

/* Adds the point SUBSYSTEM:TRACEPOINT to @probe. Its value is @wanted_field, or none if NULL. */
int tracepoint_find(struct probe *probe, const char *name, const char *wanted_field);
