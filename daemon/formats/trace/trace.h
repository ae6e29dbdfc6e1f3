/*
 * A trace is a profile arranged as viewers with a timeline want it: by thread, and in order of
 * time. The writers for the Firefox Profiler and for Perfetto both start from one.
 */
#pragma once

#include "daemon/formats/trace/stacks.h"

#define TRACE_NO_TIMES "The samples have no times, so all of them stand at the start"

struct trace {
	const struct profile *profile;
	struct trace_tasks tasks;
	struct trace_samples samples;
	struct trace_stacks stacks;
};

/* Fills the zeroed @trace, which then refers to @named. The tasks are weighed by sample @type. */
int trace_fill(struct trace *trace, struct named_stacks *named, size_t type);
void trace_deinit(struct trace *trace);

/* Returns the profile's origin and notices as lines, some of them empty. The caller frees them. */
char *trace_notes(const struct trace *trace);
