#include "daemon/formats/trace/trace.h"

#include "daemon/profile/notices.h"
#include "daemon/profile/origin.h"

int trace_fill(struct trace *trace, struct named_stacks *named, size_t type)
{
	trace->profile = named->profile;
	trace->tasks = trace_tasks_make(trace->profile, type);
	trace->samples = trace_samples_make(trace->profile, &trace->tasks);
	return trace_stacks_fill(&trace->stacks, named, &trace->samples);
}

void trace_deinit(struct trace *trace)
{
	trace_stacks_deinit(&trace->stacks);
	trace_samples_deinit(&trace->samples);
	trace_tasks_deinit(&trace->tasks);
}

char *trace_notes(const struct trace *trace)
{
	scoped_free char *origin = profile_origin(trace->profile);
	scoped_free char *notices = profile_notices(trace->profile);
	bool lacks_times = !trace->samples.has_times && trace->samples.count;

	return string_format("%s\n%s%s", origin, notices, lacks_times ? TRACE_NO_TIMES : "");
}
