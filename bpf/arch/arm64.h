/* What the sampler must know of an arm64 kernel, and of its 32-bit Arm tasks. */
#pragma once

#include "bpf/arch/arm64_registers.h"
#include "bpf/stack/paging.h"

#define KERNEL_STACK_HAS_LINK_REGISTER false
#define KERNEL_STACK_OMITS_CALLERS 1 /* see arm64_callers.h */

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
	unsigned int vl[2];  /* in bytes: SVE's, then SME's */
	unsigned int sve_vl; /* before Linux 5.16 */
	void *sme_state;     /* allocated when the thread first uses SME */
	void *za_state;	     /* the same, before Linux 6.3 */
} RELOCATED;

struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
} RELOCATED;

/* VG: the vector length in units of 64 bits; 0 without SVE. A thread may change it at any time. */
static inline uint32_t arch_vector_granules(struct task_struct *task)
{
#ifdef FIXED_VG /* for the test which shows that VG must be read with each sample */
	return FIXED_VG;
#else
	struct task_struct___arm64 *arm64 = (void *)task;

	if (bpf_core_field_exists(arm64->thread.sve_vl))
		return arm64->thread.sve_vl / 8;
	return arm64->thread.vl[0] / 8;
#endif
}

/* VG in streaming mode; 0 if the thread has not used SME. The mode itself is only in the CPU. */
static inline uint32_t arch_streaming_granules(struct task_struct *task)
{
	struct task_struct___arm64 *arm64 = (void *)task;

	if (bpf_core_field_exists(arm64->thread.sme_state))
		return BPF_CORE_READ(arm64, thread.sme_state) ? arm64->thread.vl[1] / 8 : 0;
	if (bpf_core_field_exists(arm64->thread.za_state))
		return BPF_CORE_READ(arm64, thread.za_state) ? arm64->thread.vl[1] / 8 : 0;
	return 0;
}

static inline bool arch_has_live_vectors(const uint64_t *interrupted)
{
	return false;
}

static inline uint64_t arch_tls_base(struct task_struct *task, const struct sample_record *record)
{
	return ((struct task_struct___arm64 *)task)->thread.uw.tp_value & ~TAG_MASK;
}

/* asm/pgtable-hwdef.h */
#define ENTRY_VALID 0x1
#define ENTRY_NOT_BLOCK 0x2
/*
 * The bits nG, PXN and UXN. Linux 6.10 changed PAGE_NONE, but it has all three in every version,
 * and an entry for a swapped page never does.
 */
#define ENTRY_HIDDEN (1ul << 11 | 1ul << 53 | 1ul << 54)

static inline long arch_paging_describe(struct paging *paging)
{
	uint64_t memory_start, in_direct_map = bpf_get_current_task();
	long r = kernel_variable_read("memstart_addr", &memory_start);
	uint32_t address_bits = 52;

	/* asm/memory.h: the direct map is the lower half of the kernel's addresses. */
	while (address_bits > 36 && (in_direct_map >> (address_bits - 1) & 1))
		address_bits--;
	/*
	 * With 52-bit addresses the direct map takes more than half, so the loop may stop early. No
	 * kernel has a size between 48 and 52 bits.
	 */
	if (address_bits > 48)
		address_bits = 52;
	paging->user_end = 1ul << address_bits;
	paging->direct_offset = -memory_start;
	paging->direct_bits = -paging->user_end;
	paging_levels_set(paging, address_bits);
	return r;
}

static inline struct entry arch_entry_decode(uint64_t bits, bool is_last, uint32_t levels)
{
	uint64_t physical = bits & LOW_BITS(50) & ~0xffful;

	if (!is_last && (bits & ENTRY_NOT_BLOCK))
		return (struct entry){ bits & ENTRY_VALID ? ENTRY_TABLE : ENTRY_EMPTY, physical };
	if ((bits & ENTRY_VALID) || (bits & ENTRY_HIDDEN) == ENTRY_HIDDEN)
		return (struct entry){ ENTRY_PAGE, physical };
	return (struct entry){ ENTRY_EMPTY };
}
