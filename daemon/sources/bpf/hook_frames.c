#include "daemon/sources/bpf/hook_frames.h"

#include "daemon/base/text.h"

/* These are prefixes. */
static const char *const of_hooks[] = {
	"bpf_", "__bpf_", "__traceiter_", "perf_trace_", "trace_", "__probestub_", NULL,
};
static const char *const of_scheduler[] = {
	"finish_task_switch", "__switch_to", "__schedule", "schedule", "preempt_schedule", NULL,
};
/*
 * A soft interrupt counts only if it runs at the end of a hard one. Otherwise it does the current
 * task's own work, such as passing a packet to another local socket.
 */
static const char *const of_interrupts[] = {
	"sysvec_",
	"__sysvec_",
	"irq_exit",
	"__irq_exit",
	"hrtimer_interrupt",
	"handle_irq_event",
	"__handle_irq_event",
	"handle_percpu_",
	"irq_work_run",
	"__flush_smp_call_function_queue",
	NULL,
};

static bool frame_is(struct kernel_code *kernel, const struct frame *frame,
		     const char *const *prefixes)
{
	const char *name = kernel_code_function(kernel, frame);

	while (*prefixes && !text_starts_with(name, *prefixes))
		prefixes++;
	return *prefixes;
}

void hook_frames_trim(struct kernel_code *kernel, struct sample *sample, bool is_wait)
{
	while (sample->frame_count &&
	       (frame_is(kernel, sample->frames, of_hooks) ||
		(is_wait && frame_is(kernel, sample->frames, of_scheduler)))) {
		sample->frames++;
		sample->frame_count--;
	}
}

bool hook_frames_keep_interrupt(struct kernel_code *kernel, struct sample *sample)
{
	size_t count = sample->frame_count;

	while (count && !frame_is(kernel, &sample->frames[count - 1], of_interrupts))
		count--;
	if (!count)
		return false;
	sample->frame_count = count;
	sample->frames_cut = sample->is_between_programs = false;
	sample->user = NULL;
	return true;
}
