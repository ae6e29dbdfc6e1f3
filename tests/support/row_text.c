#include "tests/support/row_text.h"

#include "daemon/base/memory.h"

static unsigned int slot_column(const struct arch *arch, unsigned int slot)
{
	if (slot == SLOT_PC)
		return arch->pc_column;
	return slot == SLOT_EXTRA ? arch->extra_column : slot;
}

static void rule_print(FILE *out, const struct arch *arch, const struct rule *rule)
{
	if (rule->kind == RULE_AT_CFA || rule->kind == RULE_IS_CFA)
		fprintf(out, "%c%+d", rule->kind == RULE_AT_CFA ? 'c' : 'v', rule->offset);
	else if (rule->kind == RULE_IS_REGISTER && !rule->offset)
		fprintf(out, "r%u", slot_column(arch, rule->slot));
	else if (rule->kind == RULE_IS_REGISTER)
		fprintf(out, "r%u%+d", slot_column(arch, rule->slot), rule->offset);
	else if (rule->kind == RULE_AT_REGISTER)
		fprintf(out, "[r%u%+d]", slot_column(arch, rule->slot), rule->offset);
	else if (rule->kind >= RULE_AT_EXPRESSION)
		fputs(rule->kind == RULE_IS_EXPRESSION ? "vexp" : "exp", out);
	else
		fputs(rule->kind == RULE_UNDEFINED ? "u" : "?", out);
}

char *row_text(const struct arch *arch, const struct row *row)
{
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	if (row->cfa.kind == RULE_IS_REGISTER)
		fprintf(out, "r%u%+d", slot_column(arch, row->cfa.slot), row->cfa.offset);
	else if (row->cfa.kind == RULE_AT_REGISTER)
		rule_print(out, arch, &row->cfa);
	else
		fputs(row->cfa.kind == RULE_IS_EXPRESSION ? "exp" : "?", out);
	for (unsigned int slot = 0; slot < SLOT_COUNT; slot++) {
		if (row->rules[slot].kind == RULE_SAME)
			continue;
		fprintf(out, " %u=", slot_column(arch, slot));
		rule_print(out, arch, &row->rules[slot]);
	}
	fclose(out);
	return text;
}
