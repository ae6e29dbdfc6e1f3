// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sampler, which every run loads. It takes the samples of perf events, follows tasks, and names
 * the kernel's code. The other objects share its maps.
 */
#include ARCH_HEADER

#include "bpf/kernel_names.h"
#include "bpf/sources/perf_event.h"
#include "bpf/tasks.h"

char LICENSE[] SEC("license") = "GPL";

/* take_sample() or take_fault(), of walker.bpf.c once that is loaded. */
TAIL_CALL_TARGET(current_sampler);

/*
 * The perf events run this program, so that the sampler can be replaced without losing a sample.
 * take_sample() cannot make the tail call itself: it has functions, and only some of the kernel's
 * JITs allow both in one program.
 */
SEC("perf_event")
int dispatch_sample(struct bpf_perf_event_data *event)
{
	bpf_tail_call(event, &current_sampler, 0);
	return 0;
}

/*
 * This program is never attached. The loader runs it once to check its idea of the page tables: it
 * returns whether a hidden word of the loader's own memory reads as the given value.
 */
SEC("raw_tp")
int try_paging(uint64_t *arguments)
{
	struct slot *slot = current_slot();

	return slot && hidden_page_read(0, sizeof(uint64_t), arguments[0]) &&
	       *(uint64_t *)slot->data == arguments[1];
}

SEC("raw_tp/module_load")
int follow_module(void *unused)
{
	variables.last_module_load = bpf_ktime_get_ns();
	return 0;
}

/*
 * This program is never attached. User space runs it for each address that needs a name, which is
 * far cheaper than reading /proc/kallsyms. For the address 0, it picks a function of the kernel
 * proper.
 */
SEC("raw_tp")
int name_kernel_address(uint64_t *arguments)
{
	static const char format[] = "%ps";
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_name *name = &variables.kernel_name;

	name->address = arguments[0] ?: (uint64_t)BPF_CORE_READ(task, restart_block.fn);
	bpf_snprintf(name->text, sizeof(name->text), format, &name->address, sizeof(name->address));
	return 0;
}
