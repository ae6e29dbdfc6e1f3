/* Finds the instructions of a BPF program whose only effect is a register that nothing reads. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#define WIDE_LOAD (BPF_LD | BPF_IMM | BPF_DW)

static inline bool is_jump(const struct bpf_insn *insn)
{
	return (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	       BPF_OP(insn->code) != BPF_CALL && BPF_OP(insn->code) != BPF_EXIT;
}

static inline bool is_arithmetic(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64;
}

/* In a byte swap, the bit for a source register chooses the byte order instead. */
static inline bool has_register_operand(const struct bpf_insn *insn)
{
	return BPF_SRC(insn->code) == BPF_X &&
	       (is_jump(insn) || (is_arithmetic(insn) && BPF_OP(insn->code) != BPF_END));
}

/*
 * Returns an array that the caller frees, which tells whether each instruction is needed. Those for
 * which @is_fixed is set always are.
 */
bool *needed_instructions_find(const struct bpf_insn *code, const bool *is_fixed, size_t count);
