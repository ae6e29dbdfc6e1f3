#include "unwind/tables/dwarf/program.h"

#include <dwarf.h>

#include "unwind/module.h"

/* aadwarf64, "Call frame instructions". Older versions of dwarf.h lack these. */
#define DW_CFA_AARCH64_set_ra_state_ 0x2b
#define DW_CFA_AARCH64_negate_ra_state_with_pc_ 0x2c

struct program {
	const struct fde *fde;
	const struct arch *arch;
	struct cursor code; /* any fault in the program fails this cursor */
	uint64_t location;
	struct row *row;
	const struct row *initial; /* NULL while the CIE's instructions run */
	struct row *remembered;
	size_t remembered_count;
};

static int32_t offset_scale(struct program *program, uint64_t operand, int64_t factor)
{
	int32_t offset;

	if (__builtin_mul_overflow((int64_t)operand, factor, &offset))
		program->code.failed = true;
	return offset;
}

static int32_t factored_offset_read(struct program *program, bool is_signed)
{
	return offset_scale(program, cursor_leb128(&program->code, is_signed),
			    program->fde->cie.data_alignment);
}

static unsigned int slot_read(struct program *program)
{
	return arch_slot(program->arch, cursor_uleb(&program->code));
}

/* Leaves the slot and offset alone: OpenSSL goes back to them with DW_CFA_def_cfa_register. */
static void expression_read(struct program *program, enum rule_kind kind, struct rule *rule)
{
	uint64_t size = cursor_uleb(&program->code);

	rule->kind = kind;
	rule->expression_size = size;
	rule->expression = cursor_take(&program->code, size <= UINT16_MAX ? size : UINT64_MAX);
}

static void rule_set(struct program *program, unsigned int slot, struct rule rule)
{
	if (slot != SLOT_NONE)
		program->row->rules[slot] = rule;
}

static void rule_restore(struct program *program, unsigned int slot)
{
	if (slot != SLOT_NONE)
		rule_set(program, slot,
			 program->initial ? program->initial->rules[slot] : (struct rule){ 0 });
}

static void advance(struct program *program, uint64_t delta)
{
	if (__builtin_mul_overflow(delta, program->fde->cie.code_alignment, &delta) ||
	    __builtin_add_overflow(program->location, delta, &program->location))
		program->code.failed = true;
}

/* Whether the CFA is an expression that starts from the stack pointer, as an SVE frame's does. */
static bool has_scalable_cfa(const struct program *program)
{
	const struct rule *cfa = &program->row->cfa;

	return program->arch->extra_is_vector_length && !program->code.failed &&
	       cfa->kind == RULE_IS_EXPRESSION && cfa->expression_size &&
	       cfa->expression[0] == DW_OP_breg0 + program->arch->sp;
}

/*
 * In a frame with SVE registers, gcc says that a register is saved at sp + N, and keeps that rule
 * when it moves sp later. So this ties the rule to the stack pointer as it is now.
 */
static void scalable_rule_pin(const struct program *program, struct rule *rule)
{
	const struct rule *cfa = &program->row->cfa;
	uint8_t from_sp = DW_OP_breg0 + program->arch->sp;

	if (!has_scalable_cfa(program))
		return;

	struct cursor c =
		cursor_at(&(struct span){ rule->expression, rule->expression_size, 0 }, 0);
	bool is_from_sp = cursor_uint(&c, 1) == from_sp;
	int64_t offset = cursor_sleb(&c);

	if (is_from_sp && !c.failed && !cursor_left(&c) && offset == (int32_t)offset)
		*rule = (struct rule){ RULE_AT_EARLIER_SP, .expression_size = cfa->expression_size,
				       .offset = (int32_t)offset, .expression = cfa->expression };
}

/* Instructions whose first operand is the column that they describe. */
static void register_instruction_run(struct program *program, uint8_t opcode)
{
	unsigned int slot = slot_read(program);
	struct rule rule = { .kind = RULE_SAME };

	switch (opcode) {
	case DW_CFA_restore_extended:
		rule_restore(program, slot);
		return;
	case DW_CFA_undefined:
		rule.kind = RULE_UNDEFINED;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.kind = RULE_AT_CFA;
		rule.offset = factored_offset_read(program, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule.kind = RULE_AT_CFA;
		rule.offset = offset_scale(program, factored_offset_read(program, false), -1);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule.kind = RULE_IS_CFA;
		rule.offset = factored_offset_read(program, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_register:
		rule.kind = RULE_IS_REGISTER;
		rule.slot = slot_read(program);
		break;
	case DW_CFA_expression:
		expression_read(program, RULE_AT_EXPRESSION, &rule);
		scalable_rule_pin(program, &rule);
		break;
	case DW_CFA_val_expression:
		expression_read(program, RULE_IS_EXPRESSION, &rule);
		break;
	default: /* DW_CFA_same_value */
		break;
	}
	rule_set(program, slot, rule);
}

static void cfa_instruction_run(struct program *program, uint8_t opcode)
{
	struct rule *cfa = &program->row->cfa;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register) {
		cfa->kind = RULE_IS_REGISTER;
		cfa->slot = slot_read(program);
	}
	/* gcc 12 ends an SVE frame's expression with an offset alone, and means sp plus that. */
	if (opcode == DW_CFA_def_cfa_offset && has_scalable_cfa(program))
		*cfa = (struct rule){ .kind = RULE_IS_REGISTER, .slot = program->arch->sp };
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = offset_scale(program, cursor_uleb(&program->code), 1);
	else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		cfa->offset = factored_offset_read(program, true);
	else if (opcode == DW_CFA_def_cfa_expression)
		expression_read(program, RULE_IS_EXPRESSION, cfa);
}

static void extended_instruction_run(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;

	switch (opcode) {
	case DW_CFA_nop:
		break;
	case DW_CFA_set_loc:
		program->location = pointer_read(code, program->fde->cie.address_encoding,
						 &program->fde->bases);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(program, cursor_uint(code, 1 << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_MIPS_advance_loc8:
		advance(program, cursor_uint(code, 8));
		break;
	/* The CFA rule is part of the state. gcc's epilogues rely on that, and DWARF 6 says so. */
	case DW_CFA_remember_state:
		if (program->remembered_count == CFI_MAX_REMEMBERED_ROWS)
			code->failed = true;
		else
			program->remembered[program->remembered_count++] = *program->row;
		break;
	case DW_CFA_restore_state:
		if (!program->remembered_count)
			code->failed = true;
		else
			*program->row = program->remembered[--program->remembered_count];
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		cfa_instruction_run(program, opcode);
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_restore_extended:
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		register_instruction_run(program, opcode);
		break;
	case DW_CFA_GNU_args_size: /* for landing pads only */
		cursor_uleb(code);
		break;
	/* Whether a return address is signed does not matter: the walk strips every one. */
	case DW_CFA_AARCH64_set_ra_state_:
		cursor_uleb(code);
		cursor_sleb(code);
		/* fall through */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state_with_pc_:
		code->failed |= !program->arch->signs_return_addresses;
		break;
	default:
		code->failed = true;
	}
}

static bool program_run(struct program *program, struct cursor code, uint64_t address)
{
	program->code = code;
	while (cursor_left(&program->code) && program->location <= address) {
		uint8_t opcode = cursor_uint(&program->code, 1), operand = opcode & 0x3f;

		switch (opcode - operand) {
		case DW_CFA_advance_loc:
			advance(program, operand);
			break;
		case DW_CFA_offset:
			rule_set(program, arch_slot(program->arch, operand),
				 (struct rule){ .kind = RULE_AT_CFA,
						.offset = factored_offset_read(program, false) });
			break;
		case DW_CFA_restore:
			rule_restore(program, arch_slot(program->arch, operand));
			break;
		default:
			extended_instruction_run(program, opcode);
		}
	}
	return !program->code.failed;
}

enum unwind_status fde_row_and_end(const struct fde *fde, uint64_t address, struct row *row,
				   uint64_t *end)
{
	const struct arch *arch = fde->bases.module->arch;
	struct row initial, remembered[CFI_MAX_REMEMBERED_ROWS];
	struct program program = {
		.fde = fde,
		.arch = arch,
		.location = fde->start,
		.row = row,
		.remembered = remembered,
	};

	*row = (struct row){
		.return_slot = arch_slot(arch, fde->cie.return_column),
		.interrupts = fde->cie.signal_frame,
	};
	if (row->return_slot == SLOT_NONE || !program_run(&program, fde->cie.instructions, address))
		return UNWIND_BAD_INFO;
	initial = *row;
	program.initial = &initial;
	if (!program_run(&program, fde->instructions, address))
		return UNWIND_BAD_INFO;
	*end = program.location > address ? program.location : fde->end;
	return UNWIND_OK;
}
