/*
 * Reads user pages that are in memory, but that fault when they are touched.
 *
 * NUMA balancing, which is on wherever there are two nodes, takes all rights from a page to see who
 * touches it next. A thread may not return to its outer frames for hours. An Arm CPU older than
 * v8.1 also faults on every page that a child has not touched since fork(). BPF may not handle a
 * fault, so it finds the page in the task's page tables, and reads it through the kernel's own
 * mapping of all physical memory, the direct map.
 *
 * No lock is held: another CPU can free the page during the copy, so its entry is read again
 * afterwards.
 */
#pragma once

#include "bpf/slots.h"

static inline struct entry entry_read(uint64_t place, bool is_last)
{
	uint64_t bits;

	/* A read that fails gives zeros, which is an empty entry. */
	bpf_probe_read_kernel(&bits, sizeof(bits), (void *)place);
	return arch_entry_decode(bits, is_last, bpf_config.paging.levels);
}

static inline uint64_t direct_address(uint64_t physical)
{
	return (physical + bpf_config.paging.direct_offset) | bpf_config.paging.direct_bits;
}

/*
 * This is a function of its own so that no register is spilled: older verifiers would forget the
 * bounds that it checks.
 */
__noinline int slot_fill(uint64_t offset, uint64_t size, uint64_t kernel_address)
{
	struct slot *slot = current_slot();

	barrier_var(offset);
	barrier_var(size);
	return slot && size <= STACK_CHUNK_SIZE &&
	       offset <= SLOT_DATA_LIMIT(bpf_config.max_stack) &&
	       !bpf_probe_read_kernel(slot->data + offset, size, (void *)kernel_address);
}

/* Copies @size bytes, which lie in one page, to @offset in the slot's data. */
__noinline int hidden_page_read(uint64_t offset, uint64_t size, uint64_t address)
{
	const volatile struct paging *paging = &bpf_config.paging;

	/* The task chooses the address, and its tables can map the kernel too. */
	if (!paging->levels || address >= paging->user_end)
		return false;

	uint64_t table = (uint64_t)bpf_get_current_task_btf()->mm->pgd, place = 0, within = 0;
	struct entry entry = { ENTRY_TABLE };
	bool is_last = false;

	/* Left as a loop, this makes Linux 7.3 verify the whole program three times. */
#pragma unroll
	for (int level = MAX_PAGING_LEVELS - 1; level >= 0; level--) {
		if (level >= paging->levels || entry.kind != ENTRY_TABLE)
			continue;

		uint64_t in_table = address & LOW_BITS(paging->shifts[level + 1]);

		place = table + (in_table >> paging->shifts[level]) * sizeof(uint64_t);
		within = LOW_BITS(paging->shifts[level]);
		is_last = level == 0;
		entry = entry_read(place, is_last);
		table = direct_address(entry.physical);
	}

	uint64_t page = entry.physical & ~within;

	if (entry.kind != ENTRY_PAGE ||
	    !slot_fill(offset, size, direct_address(page | (address & within))))
		return false;
	entry = entry_read(place, is_last);
	return entry.kind == ENTRY_PAGE && (entry.physical & ~within) == page;
}

#define NOT_STAGED (~0ul)

/*
 * Copies at most a page of hidden user memory to the free part of the slot. Returns its offset in
 * the slot's data, or NOT_STAGED.
 */
static __always_inline uint64_t hidden_stage(struct slot *slot, uint32_t size, uint64_t address)
{
	uint64_t offset = slot->copy.used, first = min(size, page_rest(address));

	if (!hidden_page_read(offset, first, address) ||
	    (first < size && !hidden_page_read(offset + first, size - first, address + first)))
		return NOT_STAGED;
	return offset;
}

static inline bool staged_read(void *to, uint32_t size, uint64_t address)
{
	struct slot *slot = current_slot();

	if (!slot)
		return false;

	uint64_t offset = hidden_stage(slot, size, address);

	barrier_var(offset);
	return offset <= SLOT_DATA_LIMIT(bpf_config.max_stack) &&
	       !bpf_probe_read_kernel(to, size, slot->data + offset);
}

/*
 * Reads less than a page of hidden user memory. The test of bpf_config stands in the caller's own
 * code, because dead_code.c does not follow a constant through a call.
 */
static __always_inline bool hidden_read(void *to, uint32_t size, uint64_t address)
{
	return bpf_config.paging.levels && staged_read(to, size, address);
}
