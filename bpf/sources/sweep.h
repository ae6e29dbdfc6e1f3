/*
 * A sweep visits every task, to find the waits that have not ended. The hooks never see the start
 * of a wait that is older than the recording, nor the end of one that outlasts it.
 */
#pragma once

#include "bpf/sources/waits.h"

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

static inline bool is_on_cpu(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->on_cpu))
		return task->pid == (uint32_t)bpf_get_current_pid_tgid();
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static inline uint64_t switches_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline void open_wait_record(struct slot *slot, struct task_struct *task,
					     const struct task_state *state)
{
	struct sample_record *record = &slot->record;
	enum thread_state now = waiting_state(task);

	record_begin(record, task, 0);
	record->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	record->user = BPF_CORE_READ(task, real_cred, uid.val);
	if (bpf_config.kernel_frames) {
		long size =
			bpf_get_task_stack(task, kernel_frames_of(slot), MAX_KERNEL_FRAMES * 8, 0);

		/* The helper leaves out the scheduler's functions, which may be all there are. */
		if (size)
			kernel_frames_note(record, size);
	}
	record->kernel_stack_has_link_register = false;
	if (!sections_begin(slot)) {
		kernel_frames_note(record, 0);
		sections_begin(slot);
	}

	struct wait_record *wait = section_append(slot, SECTION_WAIT, sizeof(*wait));

	if (wait) {
		*wait = (struct wait_record){ state->wait.start, .tid = record->tid, WAIT_OPEN,
					      now };
		if (bpf_config.follows_waits && !(is_asleep(now) && is_asleep(state->wait.state))) {
			wait->state = state->wait.state;
			wait->woken = state->wait.woken;
		}
	}
	if (!has_user_stack(task)) {
		record->is_between_programs = !is_kernel_thread(task);
		return;
	}
	user_state_capture(slot, task, state);

	struct remote_thread *remote = section_append(slot, SECTION_REMOTE_THREAD, sizeof(*remote));

	if (remote) {
		bpf_probe_read_kernel(&remote->stacks, sizeof(remote->stacks), &slot->thread);
		bpf_probe_read_kernel(&remote->state, sizeof(remote->state), state);
	}
}

static __always_inline void waiting_thread_write(struct seq_file *output, struct task_struct *task,
						 const struct task_state *state,
						 struct swept_thread *thread)
{
	struct slot *slot = slot_claim();

	if (!slot) {
		count(COUNTER_SKIPPED);
		return;
	}
	open_wait_record(slot, task, state);

	uint64_t size = slot->copy.used;

	barrier_var(size);
	if (size <= MAX_KERNEL_FRAMES * 8 + MAX_SOURCE_SECTION_BYTES) {
		size += sizeof(slot->record);
		thread->record_size = size;
		bpf_seq_write(output, thread, sizeof(*thread));
		bpf_seq_write(output, &slot->record, size);
	}
	slot_release(slot);
}

/*
 * A thread has not run between two sweeps if it is off the CPU at both, with one count of switches.
 * The scheduler counts a switch before it clears on_cpu, so the count is read on the outer side of
 * on_cpu: before it in the first sweep, and after it in the second.
 *
 * The kernel may run the program twice for a task, if its output does not fit.
 */
SEC("iter/task")
int sweep_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->__state & TASK_DEAD)
		return 0;

	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	bool selected = other_is_selected(task, state);

	if (!(selected || times_all_waits()) || !(state = state ?: state_create(task)))
		return 0;

	struct swept_thread thread = { task_pid(task), task_tid(task), switches_of(task) };
	uint64_t mode = variables.waits.sweep_mode;

	thread.is_on_cpu = is_on_cpu(task);
	if (mode == SWEEP_CHECK)
		thread.switches = switches_of(task);
	/* If the task has just begun to run, its next switch replaces this. */
	if (!thread.is_on_cpu && !state->wait.start && waits_are_timed())
		wait_begin(&state->wait,
			   mode == SWEEP_BEGIN ? variables.waits.began : bpf_ktime_get_ns(),
			   waiting_state(task));
	if (!selected || mode == SWEEP_BEGIN)
		return 0;
	if (mode == SWEEP_RECORD && !thread.is_on_cpu)
		waiting_thread_write(context->meta->seq, task, state, &thread);
	else
		bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
	return 0;
}
