/* An architecture is a table of data, so that any host unwinds and tests every target. */
#pragma once

#include "unwind/code/instruction.h"

/*
 * The code that a signal handler returns to. Not every C library or vDSO describes it in CFI, but
 * its bytes and the kernel's signal frame are both ABI.
 */
struct signal_trampoline {
	uint8_t code[12];
	uint8_t code_size;
	uint8_t entry; /* offset in `code` of the first instruction that this entry covers */
	uint8_t last;  /* and of the last */
	uint8_t slot_count;
	int16_t context_offset; /* of the saved registers, from the stack pointer */
	const uint8_t *slots;	/* for each saved word, its slot or SLOT_NONE */
	/* Optional: a register that is not simply saved, and a DWARF expression on the context. */
	struct {
		uint8_t slot, size;
		const uint8_t *expression;
	} computed;
};

/* How frames are linked in code of which we know nothing else. */
enum frame_chain {
	FRAME_CHAIN_RECORDS, /* fp points to the caller's fp, and the return address follows */
	FRAME_CHAIN_BACK,    /* sp points to the caller's sp; the return address is two words above
				that */
};

/* Whether compilers' CFI holds at every instruction, or only for sure at calls. */
enum cfi_accuracy {
	CFI_EXACT,
	CFI_MAY_LAG, /* clang's describes a prologue at its end, and an epilogue not at all */
};

struct arch {
	const char *name;
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t general_count; /* DWARF columns below this are their own slots */
	uint16_t pc_column, extra_column;
	bool extra_is_vector_length;
	uint8_t sp, fp;
	uint8_t other_fp; /* a second register that can be the frame pointer, or SLOT_NONE */
	uint8_t link;	  /* SLOT_NONE where a call pushes its return address */

	uint8_t mode_bits; /* of a code address, that select the instruction set */
	uint64_t tag_mask; /* bits of a data address that the CPU ignores */
	bool signs_return_addresses;
	uint8_t frame_chain, cfi_accuracy;
	uint8_t go_injected_frame_size; /* where Go's signal handler puts the link register */
	uint16_t red_zone_size;
	uint64_t call_clobbered; /* SLOT_BIT() of each register that a callee need not keep */

	const struct instruction_set *instructions;
	/* The bytes before the return address into a thread's first frame, if no table marks it. */
	struct span thread_start;
	const struct signal_trampoline *trampolines;
	size_t trampoline_count;
};

#define COLUMN_NONE UINT16_MAX

extern const struct arch arch_x86_64, arch_i386, arch_arm64, arch_arm, arch_ppc64le;

/* arch_arm, with the roles of its two frame pointers exchanged. No module has it. */
extern const struct arch arch_arm_r7_records;

/* NULL for an architecture that we do not unwind. */
const struct arch *arch_for_elf(uint16_t machine, uint8_t word_size);

/* SLOT_NONE for a DWARF column that no caller's address can depend on, such as a vector register.
 */
static inline unsigned int arch_slot(const struct arch *arch, uint64_t column)
{
	if (column >= COLUMN_NONE)
		return SLOT_NONE;
	if (column == arch->pc_column)
		return SLOT_PC;
	if (column == arch->extra_column)
		return SLOT_EXTRA;
	return column < arch->general_count ? column : SLOT_NONE;
}

/* Wraps @value as the target's arithmetic does. */
static inline uint64_t arch_word(const struct arch *arch, uint64_t value)
{
	return arch->word_size == 4 ? (uint32_t)value : value;
}

static inline uint64_t arch_data_address(const struct arch *arch, uint64_t value)
{
	return arch_word(arch, value) & ~arch->tag_mask;
}
