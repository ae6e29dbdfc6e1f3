/*
 * Decides which tasks are sampled. This runs for every task on every CPU, so it reads as little as
 * it can.
 */
#pragma once

#include "bpf/maps.h"

#define MAX_CGROUP_DEPTH 64

/*
 * The number of a struct pid in the reader's namespace, or 0. The function is global so that the
 * verifier walks the loop once, and only in a run that needs it.
 */
__noinline int number_in_namespace(uint64_t address)
{
	struct pid *pid = (struct pid *)address;

	if (!bpf_config.pid_namespace)
		return 0;

	unsigned int depth = BPF_CORE_READ(pid, level);
	const struct upid *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);

	for (unsigned int level = 1; level <= MAX_PID_NS_LEVEL && level <= depth; level++) {
		struct upid number;

		bpf_probe_read_kernel(&number, sizeof(number), &numbers[level]);

		struct pid_namespace *namespace = number.ns;

		if (BPF_CORE_READ(namespace, ns.inum) == bpf_config.pid_namespace)
			return number.nr;
	}
	return 0;
}

static inline uint32_t task_tid(struct task_struct *task)
{
	if (!bpf_config.pid_namespace)
		return task->pid;
	return number_in_namespace((uint64_t)BPF_CORE_READ(task, thread_pid));
}

static inline uint32_t task_pid(struct task_struct *task)
{
	if (!bpf_config.pid_namespace)
		return task->tgid;
	return number_in_namespace((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

/* Returns NULL unless @id is in `targets`. */
static __always_inline uint64_t *target_word_of(uint32_t id)
{
	uint32_t index = id / TARGETS_PER_WORD;
	uint64_t *word = bpf_map_lookup_elem(&targets, &index);

	return word && *word >> id % TARGETS_PER_WORD & 1 ? word : NULL;
}

/* For a task that is not marked, and that passes any test of its cgroup. */
static inline bool id_is_selected(struct task_struct *task)
{
	if (bpf_config.scope == SCOPE_COMMAND)
		return false;

	uint32_t id = bpf_config.scope == SCOPE_THREADS ? task_tid(task) : task_pid(task);

	if (bpf_config.scope == SCOPE_PROCESSES || bpf_config.scope == SCOPE_THREADS)
		return target_word_of(id);
	/* 0 is the idle task, or one that the reader's pid namespace cannot see. */
	return id;
}

/* @task is the current one, and @state its storage, if it has any. */
static __always_inline bool is_selected(struct task_struct *task, const struct task_state *state)
{
	if (state && state->followed)
		return true;
	if (bpf_config.scope == SCOPE_CGROUP &&
	    bpf_current_task_under_cgroup(&target_cgroup, 0) != 1)
		return false;
	return id_is_selected(task);
}

__noinline int cgroup_is_selected(uint64_t address)
{
	struct cgroup *cgroup = (struct cgroup *)address;

	if (bpf_config.scope != SCOPE_CGROUP)
		return true;
#pragma nounroll
	for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == variables.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* Does the same as is_selected() for any task, more slowly. */
static inline bool other_is_selected(struct task_struct *task, const struct task_state *state)
{
	if (state && state->followed)
		return true;
	return id_is_selected(task) &&
	       cgroup_is_selected((uint64_t)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

/*
 * The scheduler's hooks cannot allocate, and any task may be moved into the target's cgroup. So in
 * that case the waits of all tasks are timed.
 */
static inline bool times_all_waits(void)
{
	return bpf_config.follows_waits && bpf_config.scope == SCOPE_CGROUP;
}

static inline struct task_state *state_create(struct task_struct *task)
{
	struct task_state *state =
		bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state)
		count(COUNTER_TASKS_MISSED);
	return state;
}
