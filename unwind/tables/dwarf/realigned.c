#include "unwind/tables/dwarf/realigned.h"

#include <dwarf.h>

/* The most instructions that we expect between the two steps of such an epilogue. */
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
static bool has_restored_frame_pointer(const struct code_location *site, unsigned int cfa_base)
{
	const struct arch *arch = site->module->arch;
	struct span code = module_segment(site->module, site->pc);
	uint64_t address = site->pc;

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

void realigned_epilogue_correct(const struct code_location *site, struct row *row)
{
	const struct arch *arch = site->module->arch;
	const struct rule *fp = &row->rules[arch->fp];

	/* The frame pointer's own rule is "saved where it points". */
	if (row->cfa.kind != RULE_IS_REGISTER || !is_saved_by_frame_pointer(arch, fp) ||
	    fp->expression_size != 2 || fp->expression[1] ||
	    (row->cfa.slot != arch->sp && !has_restored_frame_pointer(site, row->cfa.slot)))
		return;
	for (unsigned int slot = 0; slot < arch->general_count; slot++) {
		if (is_saved_by_frame_pointer(arch, &row->rules[slot]))
			row->rules[slot].kind = RULE_SAME;
	}
}
