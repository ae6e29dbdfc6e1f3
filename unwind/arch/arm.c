/* 32-bit Arm, in ARM and Thumb state. Register numbers are those of aadwarf32. */
#include <dwarf.h>
#include <elf.h>

#include "unwind/arch/arch.h"

#define SIGRETURN 119
#define RT_SIGRETURN 173
/* Of arm_r0: in struct ucontext, and in the frame that has a siginfo before that. */
#define CONTEXT_OFFSET(number) ((number) == SIGRETURN ? 32 : 128 + 32)

/* struct sigcontext, from arm_r0 on; arm_pc and arm_cpsr follow. */
static const uint8_t context[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };

/* arm_pc, with the T bit of arm_cpsr as its bit 0 */
// clang-format off
static const uint8_t interrupted_pc[] = {
	DW_OP_dup, DW_OP_plus_uconst, 60, DW_OP_deref,
	DW_OP_swap, DW_OP_plus_uconst, 64, DW_OP_deref, DW_OP_lit5, DW_OP_shr, DW_OP_lit1, DW_OP_and,
	DW_OP_or,
};
// clang-format on

#define TRAMPOLINE(number, last_offset, ...)                                                       \
	{                                                                                          \
		.code = { __VA_ARGS__ }, .code_size = sizeof((uint8_t[]){ __VA_ARGS__ }),          \
		.last = (last_offset), .context_offset = CONTEXT_OFFSET(number), .slots = context, \
		.slot_count = ARRAY_SIZE(context),                                                 \
		.computed = { SLOT_PC, sizeof(interrupted_pc), interrupted_pc },                   \
	}

/*
 * `mov r7, #number; svc`. C libraries have `svc #0`, in ARM or in Thumb with either form of the
 * move. The kernel's [sigpage] repeats the number in the svc.
 */
#define TRAMPOLINES(number)                                                                        \
	TRAMPOLINE(number, 4, number, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef),                            \
		TRAMPOLINE(number, 4, 0x4f, 0xf0, number, 0x07, 0, 0xdf),                          \
		TRAMPOLINE(number, 2, number, 0x27, 0, 0xdf),                                      \
		TRAMPOLINE(number, 4, number, 0x70, 0xa0, 0xe3, number, 0, 0, 0xef),               \
		TRAMPOLINE(number, 2, number, 0x27, number, 0xdf)

static const struct signal_trampoline trampolines[] = { TRAMPOLINES(SIGRETURN),
							TRAMPOLINES(RT_SIGRETURN) };

#define ARM                                                                                        \
	.name = "arm", .elf_machine = EM_ARM, .word_size = 4, .general_count = 15,                 \
	.pc_column = 15, .extra_column = COLUMN_NONE, .sp = 13, .link = 14, .mode_bits = 1,        \
	.frame_chain = FRAME_CHAIN_RECORDS, .cfi_accuracy = CFI_MAY_LAG,                           \
	.go_injected_frame_size = 4, .call_clobbered = 0xf | SLOT_BIT(12) | SLOT_BIT(14),          \
	.instructions = &instructions_arm, .trampolines = trampolines,                             \
	.trampoline_count = ARRAY_SIZE(trampolines)

const struct arch arch_arm = { ARM, .fp = 11, .other_fp = 7 };
const struct arch arch_arm_r7_records = { ARM, .fp = 7, .other_fp = 11 };
