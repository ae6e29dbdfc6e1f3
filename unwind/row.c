#include "unwind/row.h"

#include "unwind/tables/dwarf/expression.h"

void inferred_row_init(struct row *row, const struct arch *arch)
{
	*row = (struct row){
		.return_slot = arch_has_link_register(arch) ? arch->link : SLOT_PC,
		.inferred = true,
	};
	for (unsigned int slot = 0; slot < arch->general_count; slot++) {
		if (slot != arch->sp && slot != arch->fp && slot != arch->other_fp)
			row->rules[slot].kind = RULE_UNDEFINED;
	}
}

/* @cfa is NULL while the CFA itself is being computed. */
static enum unwind_status rule_evaluate(const struct rule *rule, const struct frame_state *frame,
					const uint64_t *cfa, uint64_t *result)
{
	enum unwind_status status = UNWIND_OK;
	uint64_t value = 0;

	switch (rule->kind) {
	case RULE_AT_CFA:
	case RULE_IS_CFA:
		if (!cfa)
			return UNWIND_BAD_INFO;
		value = *cfa + rule->offset;
		break;
	case RULE_AT_REGISTER:
	case RULE_IS_REGISTER:
		if (!registers_get(frame->registers, rule->slot, &value))
			return UNWIND_REGISTER_UNKNOWN;
		value += rule->offset;
		break;
	case RULE_AT_EXPRESSION:
	case RULE_IS_EXPRESSION:
		status = expression_evaluate(rule->expression, rule->expression_size, frame, cfa,
					     &value);
		break;
	case RULE_AT_EARLIER_SP:
		if (!cfa)
			return UNWIND_BAD_INFO;
		status = expression_evaluate(rule->expression, rule->expression_size, frame, NULL,
					     &value);
		/* The expression now misses the CFA by as much as the stack pointer has moved. */
		value = frame->registers->value[frame->arch->sp] - (value - *cfa) + rule->offset;
		break;
	default:
		return UNWIND_BAD_INFO;
	}
	if (status != UNWIND_OK)
		return status;

	value = arch_word(frame->arch, value);
	if ((rule->kind == RULE_AT_CFA || rule->kind == RULE_AT_REGISTER ||
	     rule->kind == RULE_AT_EXPRESSION || rule->kind == RULE_AT_EARLIER_SP) &&
	    !stack_read(frame->stack, arch_data_address(frame->arch, value), frame->arch->word_size,
			&value))
		return UNWIND_STACK_NOT_CAPTURED;
	*result = value;
	return UNWIND_OK;
}

enum unwind_status row_cfa(const struct row *row, const struct frame_state *frame, uint64_t *cfa)
{
	enum unwind_status status = rule_evaluate(&row->cfa, frame, NULL, cfa);

	if (status == UNWIND_OK)
		*cfa = arch_data_address(frame->arch, *cfa);
	return status;
}

enum unwind_status row_step(const struct row *row, const struct frame_state *frame,
			    struct registers *caller)
{
	const struct arch *arch = frame->arch;
	uint64_t cfa, value;

	if (row->rules[row->return_slot].kind == RULE_UNDEFINED)
		return UNWIND_COMPLETE;
	if (row->return_slot == SLOT_PC && row->rules[SLOT_PC].kind == RULE_SAME)
		return UNWIND_BAD_INFO;

	enum unwind_status status = row_cfa(row, frame, &cfa);
	if (status != UNWIND_OK)
		return status;

	*caller = *frame->registers;
	registers_set(caller, arch->sp, cfa);
	for (unsigned int slot = 0; slot < SLOT_COUNT; slot++) {
		if (row->rules[slot].kind == RULE_SAME)
			continue;
		status = rule_evaluate(&row->rules[slot], frame, &cfa, &value);
		if (status == UNWIND_OK)
			registers_set(caller, slot, value);
		else if (slot == row->return_slot || slot == arch->sp)
			return status;
		else
			caller->known &= ~SLOT_BIT(slot);
	}

	if (!registers_get(caller, row->return_slot, &value))
		return UNWIND_REGISTER_UNKNOWN;
	/* The call overwrote the link register, so the caller's earlier value is lost. */
	if (!row->interrupts)
		caller->known &= ~SLOT_BIT(arch->link);
	registers_set(caller, SLOT_PC, value);
	return UNWIND_OK;
}
