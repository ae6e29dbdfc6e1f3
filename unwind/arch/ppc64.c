/* Little-endian 64-bit POWER. Register numbers are those of the ELFv2 ABI. */
#include <elf.h>

#include "unwind/arch/arch.h"
#include "unwind/code/path.h"
#include "unwind/code_location.h"
#include "unwind/frame_pointer/frame_record.h"
#include "unwind/tables/dwarf/program.h"

#define COLUMN_LR 65
#define COLUMN_NIP 67 /* unused by the ABI; the vDSO's signal frame returns by it */

/*
 * The most instructions that a prologue has before it moves the stack pointer. It can have 18
 * general, 18 floating-point and 12 vector registers to save.
 */
#define MAX_CFI_LEAD 72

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

/* The ABI requires a back chain of every function that makes a call. */
static void row_at_call(const struct code_location *location, struct row *row)
{
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location_address(location));
	struct instruction call;

	arch->instructions->decode(&code, location->pc - arch->instructions->alignment, &call);
	frame_record_row(arch, row);
	/*
	 * A routine that saves registers is part of its caller's prologue. The caller has no frame
	 * yet, and the routine may not have stored the caller's return address yet.
	 */
	if (call.flow == FLOW_NEXT && call.effect_count && call.effects[0].kind == EFFECT_STORE) {
		row->cfa = (struct rule){ .kind = RULE_IS_REGISTER, .slot = arch->sp };
		row->rules[arch->link] =
			(struct rule){ .kind = RULE_IS_REGISTER, .slot = call.effects[0].slot };
	}
}

/* clang may describe the whole frame before the stores and the stdu that build it. */
static bool cfi_is_early(const struct code_location *location, const struct fde *fde,
			 const struct row *row)
{
	const struct rule *cfa = &row->cfa;
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location->pc);
	uint64_t address = location->pc;

	if (cfa->slot != arch->sp || !cfa->offset)
		return false;
	for (int i = 0; i < MAX_CFI_LEAD && address < fde->end; i++) {
		struct instruction instruction;
		struct row after;

		arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (instruction.flow != FLOW_NEXT)
			break;
		if (instruction_writes(&instruction, arch->sp))
			return fde_row(fde, address, &after) == UNWIND_OK &&
			       !memcmp(&after.cfa, cfa, sizeof(*cfa));
	}
	return false;
}

/*
 * longjmp() also sets the stack pointer to an unknown value. Unlike a function that calls alloca(),
 * it does not save r31 or r30 in order to keep the old value there.
 */
static bool keeps_back_chain(const struct path *path)
{
	return path_find_saved(path, 31) || path_find_saved(path, 30);
}

/* ELFv2, "The Stack Frame": the back chain of the first frame is 0. */
static bool is_outermost_frame(const struct stack *stack, uint64_t sp)
{
	uint64_t chain = 0;

	return stack_read(stack, sp, sizeof(chain), &chain) && !chain;
}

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
	.call_clobbered = ((SLOT_BIT(13) - 1) & ~SLOT_BIT(1)) | SLOT_BIT(SLOT_EXTRA),
	.link_copies = SLOT_BIT(0),	/* for the routines that save registers */
	.can_call_without_frame = true, /* glibc calls the vDSO in that state */
	.instructions = &instructions_ppc64le,
	.trampolines = trampolines,
	.trampoline_count = ARRAY_SIZE(trampolines),
	.libgcc = { .register_words = 112, .return_column = COLUMN_LR, .exception_slot = 3 },
	.row_at_call = row_at_call,
	.cfi_is_early = cfi_is_early,
	.keeps_back_chain = keeps_back_chain,
	.row_without_frame_pointer = frame_record_row,
	.is_outermost_frame = is_outermost_frame,
};
