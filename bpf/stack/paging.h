/* What each architecture's file needs to describe its page tables. hidden_pages.h walks them. */
#pragma once

#include "bpf/kernel.h"

enum entry_kind {
	ENTRY_EMPTY, /* also a page that is swapped out or being migrated */
	ENTRY_TABLE,
	ENTRY_PAGE, /* in memory, whether or not the CPU may reach it */
};

struct entry {
	enum entry_kind kind;
	uint64_t physical; /* for a page, the bits below its size may hold flags */
};

#define LOW_BITS(count) ((1ul << (count)) - 1)

/* Needs Linux 5.16, CONFIG_KALLSYMS_ALL, and the right to see the kernel's addresses. */
#define kernel_variable_read(name, value)                                                          \
	({                                                                                         \
		char name_[] = name;                                                               \
		uint64_t address_ = 0;                                                             \
		long r_ = bpf_kallsyms_lookup_name(name_, sizeof(name_), 0, &address_);            \
                                                                                                   \
		if (!r_)                                                                           \
			r_ = bpf_probe_read_kernel(value, sizeof(*(value)), (void *)address_);     \
		r_;                                                                                \
	})

/*
 * Sets the levels of a layout in which each table fills one page, except that the root takes the
 * address bits that are left.
 */
static inline void paging_levels_set(struct paging *paging, uint32_t address_bits)
{
	uint32_t shift = paging->shifts[0], level = 0;

	while (shift < address_bits && level < MAX_PAGING_LEVELS) {
		shift += paging->shifts[0] - 3;
		paging->shifts[++level] = shift < address_bits ? shift : address_bits;
	}
	paging->levels = level;
}
