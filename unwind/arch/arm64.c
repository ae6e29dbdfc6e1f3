/* AArch64. Register numbers are those of aadwarf64. */
#include <dwarf.h>
#include <elf.h>

#include "unwind/arch/arch.h"
#include "unwind/code_location.h"
#include "unwind/tables/dwarf/program.h"

#define COLUMN_PC 32
#define COLUMN_VG 46

/* struct sigcontext, from regs[0] on */
static const uint8_t context[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				   22, 23, 24, 25, 26, 27, 28, 29, 30, 31, SLOT_PC };

/*
 * A handler may change the vector length, so this expression reads the interrupted length from the
 * signal frame. The frame's records start 280 bytes past regs[0]: fpsimd_context (528 bytes),
 * perhaps esr_context (16), and then, if there is SVE, sve_context, with the length in bytes at
 * offset 8. See asm/sigcontext.h.
 */
// clang-format off
static const uint8_t interrupted_vg[] = {
	DW_OP_const2u, (280 + 528) & 0xff, (280 + 528) >> 8, DW_OP_plus,
	DW_OP_dup, DW_OP_deref_size, 4, DW_OP_const4u, 0x01, 'R', 'S', 'E', DW_OP_eq,
	DW_OP_lit16, DW_OP_mul, DW_OP_plus,
	DW_OP_dup, DW_OP_deref_size, 4, DW_OP_const4u, 0x01, 'E', 'V', 'S', DW_OP_eq,
	DW_OP_bra, 6, 0,
	DW_OP_bregx, COLUMN_VG, 0, DW_OP_skip, 6, 0,
	DW_OP_plus_uconst, 8, DW_OP_deref_size, 2, DW_OP_lit3, DW_OP_shr,
};
// clang-format on

static const struct signal_trampoline trampolines[] = { {
	.code = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 }, /* mov x8, #139; svc #0 */
	.code_size = 8,
	.last = 4,
	.context_offset = 128 + 176 + 8, /* a siginfo, the ucontext's head, the fault address */
	.slots = context,
	.slot_count = ARRAY_SIZE(context),
	.computed = { SLOT_EXTRA, sizeof(interrupted_vg), interrupted_vg },
} };

/*
 * The PLT pushes two words for the lazy resolver, and glibc's CFI counts them as part of the
 * caller's frame. The sign of this is a return address that lies above the CFA.
 */
static bool cfi_omits_push(const struct code_location *location, const struct fde *fde,
			   const struct row *row)
{
	const struct arch *arch = location->module->arch;
	struct row second;

	if (row->interrupts)
		return false;
	/* The resolver's first row does not mention the return address yet. */
	if (location->interrupted && location->pc == fde->start &&
	    fde_row(fde, fde->start + arch->instructions->alignment, &second) == UNWIND_OK)
		row = &second;
	return row->rules[arch->link].kind == RULE_AT_CFA &&
	       row->rules[arch->link].offset == arch->word_size;
}

const struct arch arch_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.general_count = 32,
	.pc_column = COLUMN_PC,
	.extra_column = COLUMN_VG,
	.extra_is_vector_length = true,
	.sp = 31,
	.fp = 29,
	.other_fp = SLOT_NONE,
	.link = 30,
	.tag_mask = UINT64_C(0xff) << 56,
	.signs_return_addresses = true,
	.frame_chain = FRAME_CHAIN_RECORDS,
	.cfi_accuracy = CFI_MAY_LAG,
	.call_clobbered = (SLOT_BIT(19) - 1) | SLOT_BIT(30),
	.instructions = &instructions_arm64,
	.trampolines = trampolines,
	.trampoline_count = ARRAY_SIZE(trampolines),
	.libgcc = { .register_words = 98, .return_column = 30, .exception_slot = 0 },
	.cfi_omits_push = cfi_omits_push,
};
