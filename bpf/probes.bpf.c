// SPDX-License-Identifier: GPL-2.0-only
/* Takes samples at tracepoints and uprobes, and of memory growth. It is loaded only for those. */
#include ARCH_HEADER

#include "bpf/sources/probes.h"
#include "bpf/sources/faults.h"

char LICENSE[] SEC("license") = "GPL";

/* linux/mmzone.h. The kernel's own memory, such as a page table, cannot be moved. */
#define MIGRATE_MOVABLE 1

/* This is a program of sources/probes.h, of walker.bpf.c once that is loaded. */
TAIL_CALL_TARGET(current_hit_taker);

SEC("tracepoint")
int dispatch_tracepoint(void *context)
{
	bpf_tail_call(context, &current_hit_taker, 0);
	return 1;
}

SEC("kprobe")
int dispatch_uprobe(void *context)
{
	bpf_tail_call(context, &current_hit_taker, 0);
	return 0;
}

/* The arguments are the page, its order, the flags and the type of migration. */
SEC("raw_tp/mm_page_alloc")
int follow_allocation(uint64_t *arguments)
{
	if (!arguments[0] || (int)arguments[3] != MIGRATE_MOVABLE)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct allocation *allocation = allocation_of(task->pid);

	if (allocation)
		*allocation = (struct allocation){ task->pid, arguments[1] };
	return 0;
}
