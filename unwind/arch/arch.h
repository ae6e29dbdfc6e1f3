/*
 * Describes an architecture to the unwinder, as data and a few optional hooks. Nothing depends on
 * the host, so any host can unwind and test every target.
 *
 * The generic code never asks which architecture it works on. A special case gets a field or a hook
 * here, named for what it does.
 */
#pragma once

#include "unwind/code/instruction.h"
#include "unwind/policy.h"

struct analysis;
struct code_location;
struct fde;
struct path;
struct row;

/*
 * The code that a signal handler returns to. Not every C library or vDSO describes it in CFI, but
 * its bytes and the kernel's signal frame are both part of the ABI.
 */
struct signal_trampoline {
	uint8_t code[12];
	uint8_t code_size;
	/* The offsets in `code` of the first and the last instruction that this entry covers. */
	uint8_t entry, last;
	uint8_t slot_count;
	int16_t context_offset; /* of the saved registers, from the stack pointer */
	const uint8_t *slots;	/* for each saved word, its slot or SLOT_NONE */
	/* Optional. A register that a DWARF expression has to compute from the saved context. */
	struct {
		uint8_t slot, size;
		const uint8_t *expression;
	} computed;
};

/* The start of libgcc's struct _Unwind_Context; see tables/dwarf/exception.h. */
struct libgcc_layout {
	uint8_t register_words; /* as in gcc 12; 0 if libgcc does not unwind by DWARF */
	uint8_t return_column;
	uint8_t exception_slot; /* carries the exception to the handler */
};

/* How frames are linked in code of which nothing else is known. */
enum frame_chain {
	/* fp points to the caller's fp, and the return address is in the next word. */
	FRAME_CHAIN_RECORDS,
	/* sp points to the caller's sp, and the return address is two words above that sp. */
	FRAME_CHAIN_BACK,
};

/* Whether the CFI that compilers emit holds at every instruction, or only at calls. */
enum cfi_accuracy {
	CFI_EXACT,
	CFI_MAY_LAG, /* clang describes a prologue only at its end, and an epilogue not at all */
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
	uint8_t link;	  /* SLOT_NONE if a call pushes its return address */

	uint8_t mode_bits; /* the bits of a code address that select the instruction set */
	uint64_t tag_mask; /* the bits of a data address that the CPU ignores */
	bool signs_return_addresses;
	uint8_t frame_chain, cfi_accuracy;
	uint16_t red_zone_size;
	uint64_t call_clobbered; /* SLOT_BIT() of each register that a callee need not preserve */
	/* SLOT_BIT() of each general register in which a helper may get its caller's link value. */
	uint64_t link_copies;
	/*
	 * A function may save its return address in its caller's frame, and then make a call
	 * without having a frame of its own.
	 */
	bool can_call_without_frame;
	/* A frame may hold its caller's stack pointer, in the word below the return address. */
	bool has_apcs_frames;
	/* Signal trampolines may have the FDEs of ordinary functions. */
	bool has_unmarked_trampolines;

	const struct instruction_set *instructions;
	/* The bytes before the return address into a thread's first frame, if no table marks it. */
	struct span thread_start;
	const struct signal_trampoline *trampolines;
	size_t trampoline_count;
	struct libgcc_layout libgcc;

	/* Hooks for finding a row. Their results are cached. All hooks are optional. */

	/* Recognises a function by its bytes, and gives its row. @code is the whole segment. */
	bool (*known_code_row)(const struct code_location *location, const struct span *code,
			       struct row *row);
	/* Gives the row that the ABI guarantees at every return address, in place of analysis. */
	void (*row_at_call)(const struct code_location *location, struct row *row);
	/* Corrects a @row that CFI gave for an interrupted @location. */
	void (*correct_interrupted_cfi)(struct analysis *analysis,
					const struct code_location *location, struct row *row);
	/* For CFI_MAY_LAG. Whether @row leaves out words that were pushed before the entry. */
	bool (*cfi_omits_push)(const struct code_location *location, const struct fde *fde,
			       const struct row *row);
	/* For CFI_MAY_LAG. Whether @row describes a frame that has not been built yet. */
	bool (*cfi_is_early)(const struct code_location *location, const struct fde *fde,
			     const struct row *row);
	/*
	 * @path runs from a function's entry and has lost track of the stack pointer. Whether the
	 * cause is alloca(), so that the back chain still leads to the caller.
	 */
	bool (*keeps_back_chain)(const struct path *path);
	/* Sets which frame pointers an inferred @row requires, at the return address @pc. */
	void (*apply_frame_pointer_policy)(const struct unwind_policy *policy, uint64_t pc,
					   struct row *row);

	/* Hooks for the walk. The fast path calls none of them. */

	/* Whether @policy checks registers that short rules do not track. */
	bool (*needs_whole_rows)(const struct unwind_policy *policy);
	/*
	 * Returns the variant of the architecture whose `fp` points to the frame records of the
	 * generated code at @pc, or NULL if that is not known.
	 */
	const struct arch *(*generated_code_convention)(const struct unwind_policy *policy,
							uint64_t pc);
	/* Gives a row for any frame that has made a call, when its frame pointer has been lost. */
	void (*row_without_frame_pointer)(const struct arch *arch, struct row *row);
	/* Whether the ABI marks the frame at @sp, which has made a call, as the outermost. */
	bool (*is_outermost_frame)(const struct stack *stack, uint64_t sp);
};

#define COLUMN_NONE UINT16_MAX

extern const struct arch arch_x86_64, arch_i386, arch_arm64, arch_arm, arch_ppc64le;

/* Returns NULL for an architecture that the unwinder does not support. */
const struct arch *arch_for_elf(uint16_t machine, uint8_t word_size);

static inline bool arch_has_link_register(const struct arch *arch)
{
	return arch->link != SLOT_NONE;
}

/*
 * Returns SLOT_NONE for a DWARF column on which no caller's address can depend, such as that of a
 * vector register.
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
