#include "unwind/tables/ehabi/program.h"

#define SP 13
#define LR 14
#define PC 15
#define FINISH 0xb0
#define MAX_FRAME_SIZE (1 << 30)

/*
 * The virtual stack pointer is a register of this frame plus an offset, until it is itself loaded
 * from the stack. Then the loaded word becomes the row's CFA, and the rest is relative to that. No
 * row can say that it is loaded twice, and no compiler does so.
 */
struct program {
	struct cursor code; /* any fault in the program fails this cursor */
	struct rule vsp;    /* RULE_IS_REGISTER or RULE_IS_CFA */
	struct row *row;
};

static enum unwind_status vsp_add(struct program *program, int64_t amount)
{
	amount += program->vsp.offset;
	if (amount < -MAX_FRAME_SIZE || amount > MAX_FRAME_SIZE)
		return UNWIND_BAD_INFO;
	program->vsp.offset = (int32_t)amount;
	return UNWIND_OK;
}

/* Sets the virtual stack pointer to the value that @slot has at this point. */
static enum unwind_status vsp_set(struct program *program, unsigned int slot)
{
	struct row *row = program->row;

	if (row->rules[slot].kind == RULE_SAME) {
		program->vsp = (struct rule){ .kind = RULE_IS_REGISTER, .slot = slot };
		return UNWIND_OK;
	}
	if (row->cfa.kind != RULE_SAME)
		return UNWIND_BAD_INFO;
	row->cfa = row->rules[slot];
	program->vsp = (struct rule){ .kind = RULE_IS_CFA };
	return UNWIND_OK;
}

static enum unwind_status pop(struct program *program, uint32_t mask)
{
	struct rule *vsp = &program->vsp;

	for (unsigned int number = 0; number <= PC; number++) {
		if (!(mask >> number & 1))
			continue;
		program->row->rules[number == PC ? SLOT_PC : number] =
			(struct rule){ vsp->kind == RULE_IS_CFA ? RULE_AT_CFA : RULE_AT_REGISTER,
				       vsp->slot, .offset = vsp->offset };
		vsp->offset += 4;
	}
	return mask >> SP & 1 ? vsp_set(program, SP) : UNWIND_OK;
}

/*
 * Skips 8-byte registers, on which no caller's address depends. @range has the bits "sssscccc", for
 * the registers s to s + c.
 */
static enum unwind_status range_skip(struct program *program, uint8_t range, int extra)
{
	return vsp_add(program, 8 * ((range & 15) + 1) + extra);
}

static bool is_low_mask(uint8_t operand)
{
	return operand && operand <= 15;
}

static enum unwind_status opcode_run(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	uint64_t operand;

	switch (opcode) {
	case 0x00 ... 0x3f:
		return vsp_add(program, 4 * opcode + 4);
	case 0x40 ... 0x7f:
		return vsp_add(program, -4 * (opcode & 0x3f) - 4);
	case 0x80 ... 0x8f:
		operand = (opcode & 15) << 8 | cursor_uint(code, 1);
		return operand ? pop(program, operand << 4) : UNWIND_CANNOT_UNWIND;
	case 0x90 ... 0x9c:
	case 0x9e:
		return vsp_set(program, opcode & 15);
	case 0xa0 ... 0xaf:
		return pop(program, ((2 << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1 << LR : 0));
	case 0xb1:
		operand = cursor_uint(code, 1);
		return is_low_mask(operand) ? pop(program, operand) : UNWIND_SPARE_OPCODE;
	case 0xb2:
		operand = cursor_uleb(code);
		return operand > MAX_FRAME_SIZE ? UNWIND_BAD_INFO
						: vsp_add(program, 0x204 + 4 * (int64_t)operand);
	case 0xb3: /* FSTMFDX stores a word more */
		return range_skip(program, cursor_uint(code, 1), 4);
	case 0xb4: /* the return address's authentication code */
		return vsp_add(program, 4);
	case 0xb5: /* the modifier of that code */
		return UNWIND_OK;
	case 0xb8 ... 0xbf:
		return range_skip(program, opcode & 7, 4);
	case 0xc0 ... 0xc5: /* Wireless MMX */
	case 0xd0 ... 0xd7:
		return range_skip(program, opcode & 7, 0);
	case 0xc6:
	case 0xc8 ... 0xc9:
		return range_skip(program, cursor_uint(code, 1), 0);
	case 0xc7: /* Wireless MMX's control registers */
		operand = cursor_uint(code, 1);
		return is_low_mask(operand) ? vsp_add(program, 4L * __builtin_popcount(operand))
					    : UNWIND_SPARE_OPCODE;
	default:
		return UNWIND_SPARE_OPCODE;
	}
}

/* Makes the last vsp the caller's stack pointer and, if it can be, the CFA. */
static enum unwind_status row_finish(struct row *row, struct rule vsp)
{
	row->return_slot = row->rules[SLOT_PC].kind == RULE_SAME ? LR : SLOT_PC;
	if (row->cfa.kind != RULE_SAME) {
		row->rules[SP] = vsp.kind == RULE_IS_CFA && !vsp.offset ? (struct rule){ 0 } : vsp;
		return UNWIND_OK;
	}
	row->cfa = vsp;
	for (struct rule *rule = row->rules; rule < row->rules + SLOT_COUNT; rule++) {
		int32_t offset;

		if (rule->kind != RULE_AT_REGISTER || rule->slot != vsp.slot)
			continue;
		if (__builtin_sub_overflow(rule->offset, vsp.offset, &offset))
			return UNWIND_BAD_INFO;
		*rule = (struct rule){ RULE_AT_CFA, .offset = offset };
	}
	return UNWIND_OK;
}

enum unwind_status ehabi_row(const struct ehabi_entry *entry, struct row *row)
{
	struct program program = {
		.code = { entry->opcodes, entry->opcode_count, 0, false },
		.vsp = { .kind = RULE_IS_REGISTER, .slot = SP },
		.row = row,
	};

	/* The entry may be another function's: see unwind/tables/ehabi/table.h. */
	*row = (struct row){ .inferred = true };
	while (cursor_left(&program.code)) {
		uint8_t opcode = cursor_uint(&program.code, 1);

		if (opcode == FINISH)
			break;

		enum unwind_status status = opcode_run(&program, opcode);

		if (program.code.failed)
			return UNWIND_BAD_INFO;
		if (status != UNWIND_OK)
			return status;
	}
	return row_finish(row, program.vsp);
}
