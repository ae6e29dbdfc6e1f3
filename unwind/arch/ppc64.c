/* Little-endian 64-bit POWER. Register numbers are those of the ELFv2 ABI. */
#include <elf.h>

#include "unwind/arch/arch.h"

#define COLUMN_LR 65
#define COLUMN_NIP 67 /* unused by the ABI; the vDSO's signal frame returns by it */

/* gp_regs in struct sigcontext: r0 to r31, nip, msr, orig_r3, ctr, link */
static const uint8_t context[] = { 0,	    1,	       2,	  3,	     4,		5,  6,	7,
				   8,	    9,	       10,	  11,	     12,	13, 14, 15,
				   16,	    17,	       18,	  19,	     20,	21, 22, 23,
				   24,	    25,	       26,	  27,	     28,	29, 30, 31,
				   SLOT_PC, SLOT_NONE, SLOT_NONE, SLOT_NONE, SLOT_EXTRA };

#define GP_REGS_OFFSET 232 /* in struct ucontext */

/* addi r1, r1, 128; li r0, 172; sc */
#define TRAMPOLINE                                                                                 \
	.code = { 0x80, 0x00, 0x21, 0x38, 0xac, 0x00, 0x00, 0x38, 0x02, 0x00, 0x00, 0x44 },        \
	.code_size = 12, .slots = context, .slot_count = ARRAY_SIZE(context)

static const struct signal_trampoline trampolines[] = {
	{ TRAMPOLINE, .context_offset = 128 + GP_REGS_OFFSET },
	{ TRAMPOLINE, .entry = 4, .last = 12, .context_offset = GP_REGS_OFFSET },
};

const struct arch arch_ppc64le = {
	.name = "ppc64le",
	.elf_machine = EM_PPC64,
	.word_size = 8,
	.general_count = 32,
	.pc_column = COLUMN_NIP,
	.extra_column = COLUMN_LR,
	.sp = 1,
	.fp = 31,
	.other_fp = SLOT_NONE,
	.link = SLOT_EXTRA,
	.frame_chain = FRAME_CHAIN_BACK,
	.cfi_accuracy = CFI_MAY_LAG,
	.red_zone_size = 288,
	.go_injected_frame_size = 32,
	.call_clobbered = ((SLOT_BIT(13) - 1) & ~SLOT_BIT(1)) | SLOT_BIT(SLOT_EXTRA),
	.instructions = &instructions_ppc64le,
	.trampolines = trampolines,
	.trampoline_count = ARRAY_SIZE(trampolines),
};
