/* Saves what is needed to undo the effects of uprobes, whichever tool has set them. */
#pragma once

#include "bpf/stack/copy.h"

#define MAX_INSTRUCTION_SIZE 16

__noinline int return_probes_save(uint64_t first, uint64_t trampoline)
{
	struct return_instance *instance = (struct return_instance *)first;
	struct slot *slot = current_slot();
	struct return_probes *probes =
		slot ? section_append(slot, SECTION_RETURN_PROBES, sizeof(*probes)) : NULL;

	if (!probes)
		return 0;
	probes->trampoline = trampoline;
	probes->count = 0;
#pragma nounroll
	for (int i = 0; i < MAX_RETURN_PROBES && instance; i++) {
		BPF_CORE_READ_INTO(&probes->pending[i].sp, instance, stack);
		BPF_CORE_READ_INTO(&probes->pending[i].address, instance, orig_ret_vaddr);
		probes->count++;
		instance = BPF_CORE_READ(instance, next);
	}
	return 0;
}

static __always_inline void uprobes_undo(struct slot *slot, struct task_struct *task)
{
	if (!bpf_core_field_exists(task->utask) || !task->utask)
		return;

	struct uprobe_task *probed = task->utask;
	uint64_t first = (uint64_t)BPF_CORE_READ(probed, return_instances);

	/* The instruction under a breakpoint runs as a copy, in a page that the kernel has added.
	 */
	if (probed->active_uprobe && slot->record.pc - probed->xol_vaddr < MAX_INSTRUCTION_SIZE)
		slot->record.pc += probed->vaddr - probed->xol_vaddr;
	if (first)
		return_probes_save(first, task->mm->uprobes_state.xol_area->vaddr);
}
