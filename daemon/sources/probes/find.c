#include "daemon/sources/probes/find.h"

#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/sources/probes/tracepoint.h"
#include "daemon/sources/probes/uprobe.h"

bool is_probe_name(const char *text)
{
	scoped_free char *start = allocated(strndup(text, strcspn(text, ":")));
	struct event_choice event;

	return *start && strchr(text, ':') && !event_parse(start, &event);
}

static void probe_drop(struct probe **probe)
{
	probe_free(*probe);
}

static struct probe *probe_new(enum probe_kind kind, const char *name, const char *weight)
{
	struct probe *probe = new_object(struct probe);

	*probe = (struct probe){ kind, name, .file = -1 };
	if (weight) {
		const char *colon = strchrnul(weight, ':');

		probe->weight.name = allocated(strndup(weight, colon - weight));
		probe->weight.unit = *colon && colon[1] ? colon + 1 : "count";
	}
	return probe;
}

int probe_find(const char *name, const char *weight, pid_t pid, struct probe **result)
{
	const char *function = text_after(name, "uprobe:"), *marker = text_after(name, "usdt:");
	scoped(probe_drop) struct probe *probe =
		probe_new(function || marker ? PROBE_UPROBE : PROBE_TRACEPOINT, name, weight);
	int r;

	if (text_starts_with(name, "uretprobe:") || text_ends_with(name, "%return"))
		return error_set(
			EINVAL,
			"unspool sets no return probe, since one can crash a program in C++ or Go; use uprobe:PATH:FUNCTION");
	if (function)
		r = uprobe_find_function(probe, function, pid);
	else if (marker)
		r = uprobe_find_marker(probe, marker, pid);
	else
		r = tracepoint_find(probe, name, probe->weight.name);
	if (r < 0)
		return r;
	/* The kernel frames of a system call's tracepoint are the same for all. */
	probe->has_kernel_frames = probe->kind == PROBE_TRACEPOINT &&
				   !text_starts_with(name, "syscalls:") &&
				   !text_starts_with(name, "raw_syscalls:");
	*result = take(probe);
	return 0;
}

int probe_find_memory(struct probe **result)
{
	static const struct {
		const char *tracepoint, *field;
		enum argument_kind kind;
	} calls[] = {
		{ "syscalls:sys_exit_mmap", "ret", ARGUMENT_MMAP },
		{ "syscalls:sys_exit_mremap", "ret", ARGUMENT_MREMAP },
		/* Afterwards the old end of the heap is gone. */
		{ "syscalls:sys_enter_brk", "brk", ARGUMENT_BRK },
	};
	scoped(probe_drop) struct probe *probe =
		probe_new(PROBE_MEMORY, "the growth of memory", "size:bytes");

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		int r = tracepoint_find(probe, calls[i].tracepoint, calls[i].field);

		if (r < 0)
			return r;
		probe->points.items[i].site.kind = calls[i].kind;
	}
	probe->has_kernel_frames = true;
	*result = take(probe);
	return 0;
}
