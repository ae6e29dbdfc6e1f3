/* The list of language runtimes that take part in the capture of a sample. */
#pragma once

#include "bpf/runtimes/go.h"

#ifdef WALKS_INTERPRETERS
#include "bpf/runtimes/python.h"
#endif

/*
 * If the thread belongs to a runtime that has stacks of its own, appends that runtime's section,
 * copies all of the thread's live stacks, and returns true. @state may be NULL.
 */
static inline bool runtimes_copy_stacks(struct slot *slot, struct task_struct *task,
					struct task_state *state, uint64_t sp, uint64_t tls_base)
{
	return go_copy_stacks(slot, task, state, sp, tls_base);
}

/* If the process has a recipe, appends the frames of its interpreter as the last section. */
static __always_inline void runtimes_save_frames(struct slot *slot, struct task_struct *task)
{
#ifdef WALKS_INTERPRETERS
	const struct recipe *recipe = recipe_find(task);

	if (recipe && recipe->tag == SECTION_PYTHON)
		python_frames_save(&slot->record, recipe, arch_tls_base(task, &slot->record));
#endif
}
