/*
 * The programs that follow tasks through fork, exec and signals. They mark the descendants of a
 * target, and note in each task's storage where its stacks begin.
 */
#pragma once

#include "bpf/capture.h"
#include "bpf/sources/wait_state.h"

static inline uint64_t user_sp(struct task_struct *task)
{
	uint64_t registers[PT_REGS_WORDS];

	user_registers_read(task, registers);
	return arch_sp(registers);
}

/* The section stands for tp_btf; daemon/sources/bpf/kernel_types.h gives the reason. */
SEC("typed_tp/sched_process_fork")
int follow_fork(uint64_t *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	struct task_state *inherited = bpf_task_storage_get(&tasks, parent, NULL, 0), *state;

	if (bpf_config.scope == SCOPE_PROCESSES || bpf_config.scope == SCOPE_THREADS) {
		uint32_t reused_id = task_tid(child);
		uint64_t *word = target_word_of(reused_id);

		if (word)
			__sync_fetch_and_add(word, -(1ul << reused_id % TARGETS_PER_WORD));
	}
	if (bpf_config.scope == SCOPE_THREADS ||
	    !(times_all_waits() || is_selected(parent, inherited)) ||
	    !(state = state_create(child)))
		return 0;

	uint64_t parent_sp = user_sp(parent), registers[PT_REGS_WORDS];

	user_registers_read(child, registers);
	if (arch_sp(registers) != parent_sp) {
		state->thread_origin = arch_sp(registers);
		state->thread_origin_pc = arch_pc(registers);
	} else if (inherited) {
		*state = *inherited;
	}

	state->followed = bpf_config.scope == SCOPE_COMMAND || bpf_config.scope == SCOPE_PROCESSES;
	if (bpf_config.follows_waits) {
		state->wait = (struct wait_state){ 0 };
		if (waits_are_timed())
			wait_begin(&state->wait, bpf_ktime_get_ns(), STATE_RUNNABLE);
	}
	if (variables.wakes_at_fork && child->pid == child->tgid)
		reader_wake();
	return 0;
}

SEC("raw_tp/sched_process_exec")
int follow_exec(void *unused)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	bool followed = state && (state->followed || state->follow_after_exec);

	if (!state && (!is_selected(task, NULL) || !(state = state_create(task))))
		return 0;
	*state = (struct task_state){ .followed = followed, .on_first_stack = true };

	struct inode *program = task->mm->exe_file->f_inode;

	/* The file may be deleted, or its mounts gone, long before the next regular wake-up. */
	if (should_wake((uint64_t)BPF_CORE_READ(program, i_sb) ^ program->i_ino,
			program->i_generation))
		reader_wake();
	return 0;
}

/*
 * Notes where a thread leaves its stack for the alternate one. The signal frame also holds that
 * stack pointer, but at no fixed place, and SS_AUTODISARM makes the kernel forget the alternate
 * stack.
 */
SEC("raw_tp/signal_deliver")
int follow_signal(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct k_sigaction *action = (void *)arguments[2];

	if (!task->sas_ss_size || !(BPF_CORE_READ(action, sa.sa_flags) & SA_ONSTACK))
		return 0;

	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	uint64_t sp = user_sp(task), start = alternate_stack_start(task);

	if (sp - start <= task->sas_ss_size || !is_selected(task, state) ||
	    !(state = state_create(task)))
		return 0;
	state->alternates[1] = state->alternates[0];
	state->alternates[0] = (struct alternate_stack){ start, start + task->sas_ss_size, sp };
	return 0;
}
