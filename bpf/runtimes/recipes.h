/*
 * Keeps a recipe for each process that runs an interpreter, and remembers which of its code has
 * been described to user space. User space installs a recipe, a child inherits it, and an exec
 * drops it.
 */
#pragma once

#include "bpf/ring.h"
#include "bpf/wake.h"

#define SENT_SET_BITS 14
#define SENT_WAYS 8
#define PROGRAM_CACHE_BITS 8

/* The storage is that of the process's main thread, which outlasts the others. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct recipe);
} recipes SEC(".maps");

/*
 * The keys of the code that has been sent, newest first in each set. In a direct-mapped table, two
 * hot functions that collide would be sent again with every sample.
 */
struct sent_set {
	uint64_t keys[SENT_WAYS];
};

CACHE(sent_code, struct sent_set, SENT_SET_BITS, sent_set_of)

/* The main programs of processes that were sampled with a recipe. */
CACHE(interpreters, uint64_t, PROGRAM_CACHE_BITS, interpreter_of)

__noinline int code_was_sent(uint64_t key)
{
	const struct sent_set *set = sent_set_of(key);

	for (int i = 0; set && i < SENT_WAYS; i++) {
		if (set->keys[i] == key)
			return true;
	}
	return false;
}

/*
 * The key is noted only once its record is in the ring, so every sample that relies on the record
 * comes after it. If two CPUs race here, a key may be lost, and its code is sent again.
 */
static inline bool code_record_send(struct code_record *record, uint64_t size)
{
	struct sent_set *set = sent_set_of(record->key);

	if (!set || !ring_output(&samples, record, size, bpf_config.wake_shift, false))
		return false;
	for (int i = SENT_WAYS - 1; i > 0; i--)
		set->keys[i] = set->keys[i - 1];
	set->keys[0] = record->key;
	return true;
}

/* Sets *@program to the identity of the task's main program, and returns its place in the cache. */
static inline uint64_t *interpreter_entry(struct task_struct *task, uint64_t *program)
{
	const struct inode *file = task->mm->exe_file->f_inode;

	*program = file->i_ino ^ (uint64_t)file->i_generation << 32;
	return interpreter_of(*program);
}

static inline const struct recipe *recipe_find(struct task_struct *task)
{
	const struct recipe *recipe = bpf_task_storage_get(&recipes, task->group_leader, NULL, 0);
	uint64_t program, *entry = recipe ? interpreter_entry(task, &program) : NULL;

	if (entry && *entry != program)
		*entry = program;
	return recipe;
}

SEC("typed_tp/sched_process_fork")
int inherit_recipe(uint64_t *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];

	if (child->pid != child->tgid)
		return 0;

	struct recipe *recipe = bpf_task_storage_get(&recipes, parent->group_leader, NULL, 0);

	if (recipe)
		recipe = bpf_task_storage_get(&recipes, child, recipe,
					      BPF_LOCAL_STORAGE_GET_F_CREATE);
	/* From now on, the two processes may put different code at the same address. */
	if (recipe)
		recipe->salt = hash_add(hash_add(recipe->salt, child->pid), bpf_ktime_get_ns());
	return 0;
}

SEC("raw_tp/sched_process_exec")
int drop_recipe(void *unused)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t program, *entry = interpreter_entry(task, &program);

	if (bpf_task_storage_get(&recipes, task, NULL, 0))
		bpf_task_storage_delete(&recipes, task);
	/* The reader should install the new recipe before the first sample is taken. */
	if (entry && *entry == program)
		reader_wake();
	return 0;
}
