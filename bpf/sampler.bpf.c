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

/* take_sample(), either of this object or of walker.bpf.c. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} current_sampler SEC(".maps");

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
	struct slot *slot = slot_of_this_cpu();

	return slot && hidden_page_read(0, sizeof(uint64_t), arguments[0]) &&
	       *(uint64_t *)slot->data == arguments[1];
}
