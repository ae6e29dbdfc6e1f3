// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sampler, as one object. Its programs are in the files below: those in sources/ take samples,
 * those of tasks.h follow tasks, and those of kernel_names.h name the kernel's code.
 */
#include ARCH_HEADER

#include "bpf/kernel_names.h"
#include "bpf/sources/perf_event.h"
#include "bpf/tasks.h"

char LICENSE[] SEC("license") = "GPL";

/*
 * This program is never attached. The loader runs it once to check its idea of the page tables: it
 * returns whether a hidden word of the loader's own memory reads as the given value.
 */
SEC("raw_tp")
int try_paging(uint64_t *arguments)
{
	struct slot *slot = slot_of_this_cpu();

	return slot && hidden_page_read(0, sizeof(uint64_t), arguments[0]) &&
	       *(uint64_t *)slot->data == arguments[1];
}
