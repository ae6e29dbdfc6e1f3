/* 32-bit Arm, in ARM and Thumb state. Register numbers are those of aadwarf32. */
#include <dwarf.h>
#include <elf.h>

#include "unwind/arch/arch.h"
#include "unwind/arch/arm_libgcc.h"
#include "unwind/code/arm_effects.h"

#define SIGRETURN 119
#define RT_SIGRETURN 173
/* The offset of arm_r0 in the signal frame, which starts with a siginfo for rt_sigreturn. */
#define CONTEXT_OFFSET(number) ((number) == SIGRETURN ? 32 : 128 + 32)

/* struct sigcontext, from arm_r0 on; arm_pc and arm_cpsr follow. */
static const uint8_t context[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };

/* Computes arm_pc, with the T bit of arm_cpsr as its bit 0. */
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
 * Every trampoline is `mov r7, #number; svc`. C libraries use `svc #0`, in ARM code or in Thumb
 * code with either form of the move. The kernel's [sigpage] repeats the number in the svc.
 */
#define TRAMPOLINES(number)                                                                        \
	TRAMPOLINE(number, 4, number, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef),                            \
		TRAMPOLINE(number, 4, 0x4f, 0xf0, number, 0x07, 0, 0xdf),                          \
		TRAMPOLINE(number, 2, number, 0x27, 0, 0xdf),                                      \
		TRAMPOLINE(number, 4, number, 0x70, 0xa0, 0xe3, number, 0, 0, 0xef),               \
		TRAMPOLINE(number, 2, number, 0x27, number, 0xdf)

static const struct signal_trampoline trampolines[] = { TRAMPOLINES(SIGRETURN),
							TRAMPOLINES(RT_SIGRETURN) };

static const struct arch arch_arm_r7_records;

/* Thumb code may keep its frame pointer in r7 or in r11. ARM code always uses r11. */
static void apply_frame_pointer_policy(const struct unwind_policy *policy, uint64_t pc,
				       struct row *row)
{
	const uint64_t either = SLOT_BIT(7) | SLOT_BIT(11);

	if (!(pc & THUMB_BIT))
		return;
	if (policy->thumb_fp == THUMB_FP_AUTO) {
		if (policy->method == UNWIND_FRAME_POINTERS)
			row->required_frame_pointers = either;
		return;
	}
	row->required_frame_pointers = SLOT_BIT(policy->thumb_fp == THUMB_FP_R7 ? 7 : 11);
	/* Unless frame pointers are required, only a frame that uses the other register fails. */
	if (policy->method != UNWIND_FRAME_POINTERS)
		row->rival_frame_pointers = either & ~row->required_frame_pointers;
}

/* Short rules track r11 but not r7. */
static bool needs_whole_rows(const struct unwind_policy *policy)
{
	return policy->thumb_fp != THUMB_FP_AUTO || policy->method == UNWIND_FRAME_POINTERS;
}

/* There is no prologue to read, so only the user can say which register Thumb code uses. */
static const struct arch *generated_code_convention(const struct unwind_policy *policy, uint64_t pc)
{
	if (!(pc & THUMB_BIT) || policy->thumb_fp == THUMB_FP_R11)
		return &arch_arm;
	return policy->thumb_fp == THUMB_FP_R7 ? &arch_arm_r7_records : NULL;
}

#define ARM                                                                                        \
	.name = "arm", .elf_machine = EM_ARM, .word_size = 4, .general_count = 15,                 \
	.pc_column = 15, .extra_column = COLUMN_NONE, .sp = 13, .link = 14,                        \
	.mode_bits = THUMB_BIT, .frame_chain = FRAME_CHAIN_RECORDS, .cfi_accuracy = CFI_MAY_LAG,   \
	.call_clobbered = 0xf | SLOT_BIT(12) | SLOT_BIT(14), .has_apcs_frames = true,              \
	.instructions = &instructions_arm

const struct arch arch_arm = {
	ARM,
	.fp = 11,
	.other_fp = 7,
	.has_unmarked_trampolines = true, /* in glibc */
	.trampolines = trampolines,
	.trampoline_count = ARRAY_SIZE(trampolines),
	.known_code_row = arm_libgcc_row,
	.apply_frame_pointer_policy = apply_frame_pointer_policy,
	.needs_whole_rows = needs_whole_rows,
	.generated_code_convention = generated_code_convention,
};

/* For generated code only: the two frame pointers exchange their roles. */
static const struct arch arch_arm_r7_records = { ARM, .fp = 7, .other_fp = 11 };
