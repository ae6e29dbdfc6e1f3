/* A backward analysis of live registers. RFC 9669 defines the instructions. */
#include "daemon/sources/bpf/unused_results.h"

#include <stdint.h>

#include "daemon/base/memory.h"

#define BIT(number) (1u << (number))
#define ARGUMENT_REGISTERS (BIT(BPF_REG_6) - BIT(BPF_REG_1))

static bool only_sets_register(const struct bpf_insn *insn)
{
	return is_arithmetic(insn) || BPF_CLASS(insn->code) == BPF_LDX || insn->code == WIDE_LOAD;
}

/* The registers that are live before a needed instruction, from those that are live @after it. */
static uint16_t live_before(const struct bpf_insn *insn, uint16_t after)
{
	uint16_t destination = BIT(insn->dst_reg), source = BIT(insn->src_reg);
	uint16_t operand = has_register_operand(insn) ? source : 0;

	if (insn->code == (BPF_JMP | BPF_CALL))
		return (after & ~BIT(BPF_REG_0)) | ARGUMENT_REGISTERS;
	if (insn->code == (BPF_JMP | BPF_EXIT))
		return BIT(BPF_REG_0);
	if (insn->code == (BPF_JMP | BPF_JA))
		return after;
	if (insn->code == WIDE_LOAD || (is_arithmetic(insn) && BPF_OP(insn->code) == BPF_MOV))
		return (after & ~destination) | operand;
	if (BPF_CLASS(insn->code) == BPF_LDX)
		return (after & ~destination) | source;
	if (is_arithmetic(insn) || is_jump(insn))
		return after | destination | operand;
	if (BPF_CLASS(insn->code) == BPF_ST)
		return after | destination;
	return after | destination | source | (BPF_MODE(insn->code) != BPF_MEM) << BPF_REG_0;
}

bool *needed_instructions_find(const struct bpf_insn *code, const bool *is_fixed, size_t count)
{
	bool *is_needed = new_array(bool, count);
	scoped_free uint16_t *live = new_array(uint16_t, count + 1);

	for (bool has_changed = true; take_replacing(has_changed, false);) {
		for (size_t i = count; i--;) {
			const struct bpf_insn *insn = &code[i];
			uint16_t after = insn->code == (BPF_JMP | BPF_JA) ? 0 : live[i + 1];

			if (is_jump(insn))
				after |= live[i + 1 + insn->off];
			/* The second half of a wide load has the code 0. */
			is_needed[i] = insn->code && (is_fixed[i] || !only_sets_register(insn) ||
						      after & BIT(insn->dst_reg));
			if (insn->code == WIDE_LOAD)
				is_needed[i + 1] = is_needed[i];

			uint16_t before = is_needed[i] ? live_before(insn, after) : after;

			has_changed |= before != live[i];
			live[i] = before;
		}
	}
	return is_needed;
}
