#include "unwind/arch/x86_cfi.h"

#include <dwarf.h>

#include "unwind/code/exit.h"

/* The most instructions between the two steps of an epilogue that undoes a realignment. */
#define MAX_TAIL 16

static bool is_saved_by_frame_pointer(const struct arch *arch, const struct rule *rule)
{
	return rule->kind == RULE_AT_EXPRESSION && rule->expression_size >= 2 &&
	       rule->expression[0] == DW_OP_breg0 + arch->fp;
}

/*
 * The epilogue first restores the frame pointer, and then sets the stack pointer from @cfa_base,
 * the register in which the function keeps its caller's stack pointer. Returns whether only the
 * second step is left.
 */
static bool has_restored_frame_pointer(const struct code_location *location, unsigned int cfa_base)
{
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location->pc);
	uint64_t address = location->pc;

	for (int i = 0; i < MAX_TAIL; i++) {
		struct instruction instruction;

		arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (instruction.flow != FLOW_NEXT || instruction_writes(&instruction, arch->fp))
			break;
		if (instruction.effect_count && instruction.effects[0].kind == EFFECT_SET &&
		    instruction.effects[0].slot == arch->sp &&
		    instruction.effects[0].base == cfa_base)
			return true;
	}
	return false;
}

/*
 * In a function that realigns its stack, gcc's CFI says that registers are saved at offsets from
 * the frame pointer. It leaves those rules in force after the epilogue has restored the frame
 * pointer, when they point into the caller's frame or at nothing. This drops them there.
 */
static void realigned_epilogue_correct(const struct code_location *location, struct row *row)
{
	const struct arch *arch = location->module->arch;
	const struct rule *fp = &row->rules[arch->fp];

	/* In such a function, the frame pointer is said to be saved where it points. */
	if (row->cfa.kind != RULE_IS_REGISTER || !is_saved_by_frame_pointer(arch, fp) ||
	    fp->expression_size != 2 || fp->expression[1] ||
	    (row->cfa.slot != arch->sp && !has_restored_frame_pointer(location, row->cfa.slot)))
		return;
	for (unsigned int slot = 0; slot < arch->general_count; slot++) {
		if (is_saved_by_frame_pointer(arch, &row->rules[slot]))
			row->rules[slot].kind = RULE_SAME;
	}
}

/*
 * glibc's string functions for i386 push registers without saying so, and the CFI then takes one of
 * them for the return address. A path to a return that crosses no call shows the true frame.
 */
static void omitted_push_correct(struct analysis *analysis, const struct code_location *location,
				 struct row *row)
{
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location->pc);
	bool crossed_call;
	struct path path;
	struct row found;

	if (row->cfa.kind != RULE_IS_REGISTER || row->cfa.slot != arch->sp || row->interrupts ||
	    row->rules[SLOT_PC].kind != RULE_AT_CFA)
		return;
	path_init(&path, location->pc);
	if (row_from_exit(analysis, arch, &code, &path, &found, &crossed_call) && !crossed_call &&
	    analysis->search.instruction.flow == FLOW_RETURN && found.cfa.slot == arch->sp &&
	    found.rules[SLOT_PC].kind == RULE_AT_CFA && found.cfa.offset > row->cfa.offset)
		*row = found;
}

void x86_correct_cfi(struct analysis *analysis, const struct code_location *location,
		     struct row *row)
{
	realigned_epilogue_correct(location, row);
	if (location->module->arch->word_size == 4)
		omitted_push_correct(analysis, location, row);
}
