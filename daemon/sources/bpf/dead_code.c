/* Conditional constant propagation over the registers. RFC 9669 defines the instructions. */
#include "daemon/sources/bpf/dead_code.h"

#include <stdbool.h>

#include "daemon/base/memory.h"
#include "daemon/sources/bpf/unused_results.h"

enum mark {
	REACHED = 1,
	IS_TARGET = 2,
	JUMPS = 4,
	FALLS_THROUGH = 8
};

struct value {
	enum {
		UNKNOWN,
		NUMBER,
		IN_CONSTANTS
	} kind;
	uint64_t number; /* with IN_CONSTANTS, an offset */
};

struct values {
	struct value of[MAX_BPF_REG];
};

struct analysis {
	const struct bpf_insn *code;
	const struct program_constants *constants;
	struct bpf_insn *folded; /* each instruction as its last visit could simplify it */
	uint8_t *marks;
	struct values **at_target; /* what holds on every path to it that has been found */
	ARRAY(uint32_t) pending;
};

static struct value number(uint64_t value)
{
	return (struct value){ NUMBER, value };
}

static bool is_local_call(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;
}

static struct value operand_of(const struct bpf_insn *insn, const struct values *values)
{
	return BPF_SRC(insn->code) == BPF_X ? values->of[insn->src_reg]
					    : number((int64_t)insn->imm);
}

static struct value arithmetic_result(const struct bpf_insn *insn, const struct values *values)
{
	struct value left = values->of[insn->dst_reg], right = operand_of(insn, values);
	bool is_wide = BPF_CLASS(insn->code) == BPF_ALU64;
	uint64_t mask = is_wide ? UINT64_MAX : UINT32_MAX,
		 shift = right.number & (is_wide ? 63 : 31);
	int operation = BPF_OP(insn->code);

	if (operation == BPF_MOV && is_wide)
		return right;
	if (right.kind != NUMBER)
		return (struct value){ 0 };
	if (operation == BPF_MOV)
		return number(right.number & mask);
	if (operation == BPF_ADD && is_wide && left.kind == IN_CONSTANTS)
		return (struct value){ IN_CONSTANTS, left.number + right.number };
	if (left.kind != NUMBER)
		return (struct value){ 0 };
	switch (operation) {
	case BPF_ADD:
		return number((left.number + right.number) & mask);
	case BPF_MUL:
		return number(left.number * right.number & mask);
	case BPF_DIV:
		return number(right.number & mask ? (left.number & mask) / (right.number & mask)
						  : 0);
	case BPF_AND:
		return number(left.number & right.number & mask);
	case BPF_OR:
		return number((left.number | right.number) & mask);
	case BPF_LSH:
		return number(left.number << shift & mask);
	case BPF_RSH:
		return number((left.number & mask) >> shift);
	default:
		return (struct value){ 0 };
	}
}

static struct value load_result(const struct bpf_insn *insn, const struct values *values,
				const struct program_constants *constants)
{
	static const uint8_t sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };
	struct value base = values->of[insn->src_reg], result = number(0);
	uint64_t offset = base.number + insn->off, size = sizes[BPF_SIZE(insn->code)];

	if (base.kind != IN_CONSTANTS || offset > constants->size ||
	    size > constants->size - offset)
		return (struct value){ 0 };
	memcpy(&result.number, constants->bytes + offset, size);
	return result;
}

static struct value wide_load_result(const struct bpf_insn *insn,
				     const struct program_constants *constants)
{
	uint64_t high = (uint32_t)insn[1].imm;

	if (insn->src_reg == BPF_PSEUDO_MAP_VALUE && insn->imm == constants->map)
		return (struct value){ IN_CONSTANTS, high };
	return insn->src_reg ? (struct value){ 0 } : number(high << 32 | (uint32_t)insn->imm);
}

/* Returns JUMPS, FALLS_THROUGH, or both. */
static int jump_outcomes(const struct bpf_insn *insn, const struct values *values)
{
	if (BPF_OP(insn->code) == BPF_JA)
		return JUMPS;

	struct value left = values->of[insn->dst_reg], right = operand_of(insn, values);
	uint64_t mask = BPF_CLASS(insn->code) == BPF_JMP ? UINT64_MAX : UINT32_MAX;
	int order = COMPARE(left.number & mask, right.number & mask);

	if (left.kind != NUMBER || right.kind != NUMBER)
		return JUMPS | FALLS_THROUGH;
	switch (BPF_OP(insn->code)) {
	case BPF_JEQ:
		return order == 0 ? JUMPS : FALLS_THROUGH;
	case BPF_JNE:
		return order != 0 ? JUMPS : FALLS_THROUGH;
	case BPF_JGT:
		return order > 0 ? JUMPS : FALLS_THROUGH;
	case BPF_JGE:
		return order >= 0 ? JUMPS : FALLS_THROUGH;
	case BPF_JLT:
		return order < 0 ? JUMPS : FALLS_THROUGH;
	case BPF_JLE:
		return order <= 0 ? JUMPS : FALLS_THROUGH;
	default:
		return JUMPS | FALLS_THROUGH;
	}
}

/* A value can only become unknown, so each target is searched from a bounded number of times. */
static void target_reach(struct analysis *analysis, uint32_t target, const struct values *values)
{
	struct values *known = analysis->at_target[target];
	bool has_changed = !known;

	if (!known) {
		known = analysis->at_target[target] = new_object(struct values);
		*known = *values;
	}
	for (int i = 0; i < MAX_BPF_REG; i++) {
		struct value *old = &known->of[i];

		if (old->kind != UNKNOWN &&
		    (old->kind != values->of[i].kind || old->number != values->of[i].number)) {
			*old = (struct value){ 0 };
			has_changed = true;
		}
	}
	if (has_changed)
		array_append(&analysis->pending, target);
}

/* Applies the instruction at @at to @values. Returns whether the next one may follow it. */
static bool instruction_apply(struct analysis *analysis, uint32_t at, struct values *values)
{
	const struct bpf_insn *insn = &analysis->code[at];
	int class = BPF_CLASS(insn->code);

	if (is_jump(insn)) {
		int outcomes = jump_outcomes(insn, values);

		analysis->marks[at] |= outcomes;
		if (outcomes & JUMPS)
			target_reach(analysis, at + 1 + insn->off, values);
		return outcomes & FALLS_THROUGH;
	}
	if (is_local_call(insn))
		target_reach(analysis, at + 1 + insn->imm, &(struct values){ 0 });
	if (is_arithmetic(insn))
		values->of[insn->dst_reg] = arithmetic_result(insn, values);
	else if (class == BPF_LDX)
		values->of[insn->dst_reg] = load_result(insn, values, analysis->constants);
	else if (insn->code == WIDE_LOAD)
		values->of[insn->dst_reg] = wide_load_result(insn, analysis->constants);
	else if (class == BPF_JMP)
		memset(values->of, 0, BPF_REG_6 * sizeof(struct value));
	else if (BPF_MODE(insn->code) != BPF_MEM) /* an atomic operation may write to a register */
		*values = (struct values){ 0 };
	return insn->code != (BPF_JMP | BPF_EXIT);
}

static bool is_small_number(struct value value)
{
	return value.kind == NUMBER && value.number <= INT32_MAX;
}

/* The verifier refuses a constant divisor of 0, and a constant shift by the width or more. */
static bool may_be_immediate(const struct bpf_insn *insn, struct value operand)
{
	int operation = is_arithmetic(insn) ? BPF_OP(insn->code) : BPF_MOV;

	if (operation == BPF_LSH || operation == BPF_RSH || operation == BPF_ARSH)
		return operand.kind == NUMBER && operand.number < 32;
	return is_small_number(operand) &&
	       (operand.number || (operation != BPF_DIV && operation != BPF_MOD));
}

/* Puts known numbers into @insn, so that the instructions which made them may become unused. */
static struct bpf_insn instruction_fold(struct bpf_insn insn, struct value operand,
					struct value result)
{
	if ((is_arithmetic(&insn) || BPF_CLASS(insn.code) == BPF_LDX) && is_small_number(result))
		return (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K,
					  .dst_reg = insn.dst_reg,
					  .imm = (int32_t)result.number };
	if (has_register_operand(&insn) && may_be_immediate(&insn, operand)) {
		insn.code &= ~BPF_X;
		insn.src_reg = 0;
		insn.imm = (int32_t)operand.number;
	}
	return insn;
}

static void search_from(struct analysis *analysis, uint32_t at)
{
	struct values values = *analysis->at_target[at];

	do {
		const struct bpf_insn *insn = &analysis->code[at];
		struct value operand = values.of[insn->src_reg];
		bool goes_on = instruction_apply(analysis, at, &values);

		analysis->marks[at] |= REACHED;
		analysis->folded[at] = instruction_fold(*insn, operand, values.of[insn->dst_reg]);
		if (!goes_on)
			return;
		if (analysis->code[at++].code == WIDE_LOAD)
			analysis->marks[at++] |= REACHED;
	} while (!(analysis->marks[at] & IS_TARGET));
	target_reach(analysis, at, &values);
}

/* Returns the marks of the instructions, and folds the constants into those that are reached. */
static uint8_t *constants_propagate(struct bpf_insn *code, size_t count,
				    const struct program_constants *constants)
{
	scoped_free struct bpf_insn *original = new_array(struct bpf_insn, count);
	struct analysis analysis = { .code = memcpy(original, code, count * sizeof(*code)),
				     .constants = constants,
				     .folded = code,
				     .marks = new_array(uint8_t, count),
				     .at_target = new_array(struct values *, count) };

	for (size_t i = 0; i < count; i++) {
		if (is_jump(&code[i]))
			analysis.marks[i + 1 + code[i].off] |= IS_TARGET;
	}
	target_reach(&analysis, 0, &(struct values){ 0 });
	while (analysis.pending.count)
		search_from(&analysis, analysis.pending.items[--analysis.pending.count]);
	for (size_t i = 0; i < count; i++)
		free(analysis.at_target[i]);
	free(analysis.at_target);
	free(analysis.pending.items);
	return analysis.marks;
}

/* Makes each jump that has one outcome unconditional. Code that is not reached does nothing. */
static void jumps_decide(struct bpf_insn *code, const uint8_t *marks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!(marks[i] & REACHED))
			code[i] = (struct bpf_insn){ 0 };
		else if (is_jump(&code[i]) && !(marks[i] & JUMPS && marks[i] & FALLS_THROUGH))
			code[i] = (struct bpf_insn){ .code = BPF_JMP | BPF_JA,
						     .off = (int16_t)(marks[i] & JUMPS ? code[i].off
										       : 0) };
	}
}

/* The records of a function and of its first line refer to its first instruction. */
static bool *function_starts_find(const struct bpf_insn *code, size_t count)
{
	bool *is_start = new_array(bool, count);

	is_start[0] = true;
	for (size_t i = 0; i < count; i++) {
		if (is_local_call(&code[i]))
			is_start[i + 1 + code[i].imm] = true;
	}
	return is_start;
}

/*
 * Removes each jump to the next needed instruction, unless another jump leads there. That one may
 * close a loop, which Linux 6.1 allows only a jump to do.
 */
static void idle_jumps_remove(const struct bpf_insn *code, const bool *is_start, bool *is_needed,
			      size_t count)
{
	scoped_free uint32_t *jumps_to = new_array(uint32_t, count);
	size_t next = count, jumps_to_next = 0;

	for (size_t i = 0; i < count; i++) {
		if (is_jump(&code[i]))
			jumps_to[i + 1 + code[i].off]++;
	}
	for (size_t i = count; i--;) {
		if (code[i].code == (BPF_JMP | BPF_JA) && code[i].off >= 0 &&
		    i + 1 + code[i].off <= next && jumps_to_next == 1 && !is_start[i]) {
			is_needed[i] = false;
			jumps_to_next = 0;
		} else if (is_needed[i]) {
			next = i;
			jumps_to_next = 0;
		}
		jumps_to_next += jumps_to[i];
	}
}

uint32_t *dead_code_remove(struct bpf_insn *code, size_t count,
			   const struct program_constants *constants)
{
	scoped_free uint8_t *marks = constants_propagate(code, count, constants);

	jumps_decide(code, marks, count);

	scoped_free bool *is_start = function_starts_find(code, count);
	scoped_free bool *is_needed = needed_instructions_find(code, is_start, count);
	uint32_t *new_index = new_array(uint32_t, count + 1);

	idle_jumps_remove(code, is_start, is_needed, count);
	for (size_t i = 0; i < count; i++)
		new_index[i + 1] = new_index[i] + is_needed[i];
	for (size_t i = 0; i < count; i++) {
		struct bpf_insn insn = code[i];

		if (is_local_call(&insn))
			insn.imm = (int32_t)(new_index[i + 1 + insn.imm] - new_index[i + 1]);
		if (is_jump(&insn))
			insn.off = (int16_t)(new_index[i + 1 + insn.off] - new_index[i + 1]);
		if (is_needed[i])
			code[new_index[i]] = insn;
	}
	return new_index;
}

uint32_t dead_code_records_remove(void *records, uint32_t count, size_t size,
				  const uint32_t *new_index)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t *record = records + i * size, at = *record;

		if (new_index[at + 1] == new_index[at])
			continue;
		*record = new_index[at];
		memmove(records + kept++ * size, record, size);
	}
	return kept;
}
