#include "unwind/frame_pointer/frame_record.h"

#include "unwind/code/exit.h"

#define MAX_INSTRUCTIONS 24

/* The caller's frame pointer lies at @base + @offset, and the return address just above it. */
static void record_row(const struct arch *arch, unsigned int base, int32_t offset, struct row *row)
{
	int32_t word = arch->word_size;

	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER, base, .offset = offset + 2 * word };
	row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = -2 * word };
	row->rules[row->return_slot] = (struct rule){ RULE_AT_CFA, .offset = -word };
	/*
	 * The record is sure to be at the top of its frame only if a call pushes the return
	 * address.
	 */
	row->cfa_is_lower_bound = arch_has_link_register(arch);
}

/* @path has just pointed the frame pointer at a new record, which it may also have filled. */
static void prologue_row(const struct arch *arch, const struct path *path, struct row *row)
{
	struct value record = path->registers[arch->fp];

	record_row(arch, record.base, record.offset, row);
	if (path_find_saved(path, arch->fp))
		row->rules[arch->fp] = (struct rule){ .kind = RULE_SAME };
	if (arch_has_link_register(arch) && path_find_saved(path, arch->link))
		row->rules[arch->link] = (struct rule){ .kind = RULE_SAME };
}

static void back_chain_row(const struct arch *arch, struct row *row)
{
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ .kind = RULE_AT_REGISTER, .slot = arch->sp };
	row->rules[arch->link] = (struct rule){ RULE_AT_CFA, .offset = 2 * arch->word_size };
	row->rules[arch->fp].kind = RULE_UNDEFINED;
}

bool frame_edge_row(const struct arch *arch, const struct span *code, uint64_t pc, struct row *row)
{
	struct path path;

	/* Follow one straight run. Conditional branches in a prologue only lead to slow paths. */
	path_init(&path, pc);
	for (int i = 0; i < MAX_INSTRUCTIONS && code->size; i++) {
		struct value old_fp = path.registers[arch->fp];
		struct instruction instruction;

		arch->instructions->decode(code, path.address, &instruction);
		path.address += instruction.size;
		if (instruction.conditional)
			continue;

		bool leaves = instruction.flow == FLOW_RETURN ||
			      (instruction.flow == FLOW_COMPUTED && path.releasing);
		bool has_new_record = arch->frame_chain == FRAME_CHAIN_RECORDS &&
				      old_fp.kind == VALUE_SUM &&
				      !value_equal(old_fp, value_sum(arch->fp, 0)) &&
				      (old_fp.base == arch->sp || old_fp.base == arch->fp) &&
				      old_fp.offset < INT32_MAX / 2;

		/* The JVM sets the frame pointer in two steps. */
		if (has_new_record &&
		    !(instruction.effect_count && instruction.effects[0].kind == EFFECT_SET &&
		      instruction.effects[0].slot == arch->fp)) {
			prologue_row(arch, &path, row);
			return true;
		}
		path_apply(&path, arch, &instruction);
		if (leaves && row_from_return(arch, &path, row))
			return true;
		if (instruction.flow != FLOW_NEXT)
			break;
	}
	return false;
}

void frame_record_row(const struct arch *arch, struct row *row)
{
	if (arch->frame_chain == FRAME_CHAIN_BACK)
		back_chain_row(arch, row);
	else
		record_row(arch, arch->fp, 0, row);
}
