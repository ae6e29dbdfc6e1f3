/* What the sampler must know of a little-endian 64-bit POWER kernel. */
#pragma once

#include "bpf/arch/ppc64le_registers.h"
#include "bpf/stack/paging.h"

/* The kernel's walk cannot tell whether the link register is live, and always reports it. */
#define KERNEL_STACK_HAS_LINK_REGISTER true
#define KERNEL_STACK_OMITS_CALLERS 0

static inline uint32_t arch_vector_granules(struct task_struct *task)
{
	return 0;
}

static inline uint32_t arch_streaming_granules(struct task_struct *task)
{
	return 0;
}

static inline bool arch_has_live_vectors(const uint64_t *interrupted)
{
	return false;
}

static inline uint64_t arch_tls_base(struct task_struct *task, const struct sample_record *record)
{
	return record->registers[PT_REGS_R13] - TLS_POINTER_BIAS;
}

/* asm/book3s/64/pgtable.h. Linux keeps tables of this form for the hash MMU too. */
#define ENTRY_PRESENT (1ul << 63)
#define ENTRY_LEAF (1ul << 62)
/* In a pointer to a table: 0 for the hash MMU, else that table's index bits, which are 5 or 9. */
#define ENTRY_TABLE_SIZE 0x3f
#define DIRECT_MAP_START 0xc000000000000000

static inline long arch_paging_describe(struct paging *paging)
{
	uint64_t index_bits[4] = { 0 };
	long r = kernel_variable_read("__pte_index_size", &index_bits[0]);

	if (!r)
		r = kernel_variable_read("__pmd_index_size", &index_bits[1]);
	if (!r)
		r = kernel_variable_read("__pud_index_size", &index_bits[2]);
	if (!r)
		r = kernel_variable_read("__pgd_index_size", &index_bits[3]);
	paging->levels = 4;
	for (int level = 0; level < 4; level++)
		paging->shifts[level + 1] = paging->shifts[level] + index_bits[level];
	paging->user_end = 1ul << paging->shifts[4];
	paging->direct_bits = DIRECT_MAP_START;
	return r;
}

static inline struct entry arch_entry_decode(uint64_t big_endian, bool is_last, uint32_t levels)
{
	uint64_t bits = __builtin_bswap64(big_endian), size = bits & ENTRY_TABLE_SIZE;
	uint64_t physical = bits & LOW_BITS(53) & ~0xfful;

	if (!(bits & ENTRY_PRESENT))
		return (struct entry){ ENTRY_EMPTY };
	if (bits & ENTRY_LEAF)
		return (struct entry){ ENTRY_PAGE, physical };
	/* Until Linux 6.11, an even size marks a directory of hugetlb pages, of another form. */
	return (struct entry){ !size || (size & 1) ? ENTRY_TABLE : ENTRY_EMPTY, physical };
}
