/* What the sampler must know of an x86-64 kernel, and of its i386 tasks. */
#pragma once

#include "bpf/stack/paging.h"

/* struct pt_regs, in uapi/asm/ptrace.h */
#define EVENT_REGS_WORDS 21
#define PT_REGS_WORDS 21
#define PT_REGS_R14 1
#define PT_REGS_IP 16
#define PT_REGS_CS 17
#define PT_REGS_SP 19

#define TAG_MASK 0ul
#define RED_ZONE_SIZE 128
#define USER32_CS 0x23
/* How far above its first stack pointer a thread may go: clone() pops its arguments. */
#define CLONE_SLACK 16
/* How far below arch_tls_base() the value of pthread_self() may lie. */
#define MAX_THREAD_ID_DISTANCE 0
#define KERNEL_STACK_HAS_LINK_REGISTER false
#define KERNEL_STACK_OMITS_CALLERS 0

struct thread_struct___x86 {
	struct desc_struct {
		uint64_t bits;
	} tls_array[3];
	unsigned long fsbase;
} RELOCATED;

struct task_struct___x86 {
	struct thread_struct___x86 thread;
} RELOCATED;

static inline enum sample_abi arch_abi(const uint64_t *registers)
{
	return (uint16_t)registers[PT_REGS_CS] == USER32_CS ? ABI_I386 : ABI_X86_64;
}

static inline uint64_t arch_sp(const uint64_t *registers)
{
	return registers[PT_REGS_SP];
}

static inline bool arch_is_user_mode(const volatile uint64_t *registers)
{
	return registers[PT_REGS_CS] & 3;
}

static inline uint64_t arch_pc(const uint64_t *registers)
{
	return registers[PT_REGS_IP];
}

static inline uint32_t arch_vector_granules(struct task_struct *task)
{
	return 0;
}

static inline uint32_t arch_streaming_granules(struct task_struct *task)
{
	return 0;
}

/* The vector registers always hold user mode's values, so they fit only a sample of user mode. */
static inline bool arch_has_live_vectors(const uint64_t *interrupted)
{
	return arch_is_user_mode(interrupted);
}

/* Where Go's compiled code keeps its current g. */
static inline uint64_t arch_go_register(const struct sample_record *record)
{
	return record->abi == ABI_X86_64 ? record->registers[PT_REGS_R14] : 0;
}

/* Where the thread-local copy of g is, which survives calls into C; 0 if it has no fixed place. */
static inline uint64_t arch_go_tls_slot(uint64_t tls_base, const struct sample_record *record)
{
	return record->abi == ABI_X86_64 && tls_base ? tls_base - 8 : 0;
}

static inline uint64_t arch_tls_base(struct task_struct *task, const struct sample_record *record)
{
	struct task_struct___x86 *x86 = (void *)task;
	uint64_t descriptor = 0;

	if (record->abi == ABI_X86_64)
		return x86->thread.fsbase;
	/* C libraries take the first TLS descriptor. Its base is in bits 39:16 and 63:56. */
	bpf_core_read(&descriptor, sizeof(descriptor), &x86->thread.tls_array);
	return (descriptor >> 16 & 0xffffff) | (descriptor >> 56 << 24);
}

/* asm/pgtable_types.h */
#define ENTRY_PRESENT 0x1
#define ENTRY_HUGE 0x80
#define ENTRY_PROTNONE 0x100 /* has this meaning only in an entry that is not present */
/* Documentation/arch/x86/x86_64/mm.rst: with five levels, the direct map starts lower than this. */
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000

static inline long arch_paging_describe(struct paging *paging)
{
	long r = kernel_variable_read("page_offset_base", &paging->direct_offset);
	uint32_t address_bits = paging->direct_offset < FOUR_LEVEL_KERNEL_START ? 57 : 48;

	paging->user_end = 1ul << (address_bits - 1);
	paging_levels_set(paging, address_bits);
	return r;
}

static inline struct entry arch_entry_decode(uint64_t bits, bool is_last, uint32_t levels)
{
	/* The mask leaves out the bit that marks encrypted memory. Four levels allow 64 TB. */
	uint64_t mask = LOW_BITS(levels == 4 ? 46 : 51) & ~0xffful;
	bool is_leaf = is_last || (bits & ENTRY_HUGE);

	if (bits & ENTRY_PRESENT)
		return (struct entry){ is_leaf ? ENTRY_PAGE : ENTRY_TABLE, bits & mask };
	/* asm/pgtable-invert.h: the address is inverted, so that speculation cannot use it. */
	return (struct entry){ is_leaf && (bits & ENTRY_PROTNONE) ? ENTRY_PAGE : ENTRY_EMPTY,
			       ~bits & mask };
}
