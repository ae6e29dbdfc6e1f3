/*
 * The operations that the decoders of A32 and T32 share. The two sets encode much the same ones.
 *
 * Both decoders report every write to a core register. gcc's Thumb frame pointer points to no frame
 * record, so it can be trusted only if nothing has changed it.
 */
#pragma once

#include "unwind/code/instruction.h"

enum {
	ARM_IP = 12,
	ARM_SP,
	ARM_LR,
	ARM_PC,
};

#define THUMB_BIT UINT64_C(1)

/* A load or a store accesses base + offset if it indexes first, and otherwise base. */
struct arm_address {
	unsigned int base;
	int32_t offset;
	bool indexes_first, writes_back;
};

/* Returns zero where there is no code. No compiler emits zero as an instruction. */
static inline uint32_t arm_halfword(const struct span *code, uint64_t address)
{
	struct cursor c = cursor_at(code, (address & ~THUMB_BIT) - code->address);

	return cursor_uint(&c, 2);
}

static inline bool thumb_is_wide(uint32_t first_halfword)
{
	return first_halfword >= 0xe800;
}

/* The fields that both sets keep in the same bits: P, U, W and Rn. */
static inline struct arm_address arm_address_of(uint32_t word, int32_t distance)
{
	return (struct arm_address){ bits(word, 19, 16), bits(word, 23, 23) ? distance : -distance,
				     bits(word, 24, 24), bits(word, 21, 21) };
}

/* Writes an unknown value to a register. A write to the pc is a computed jump. */
void arm_write(struct instruction *out, unsigned int number);
/* Like arm_write(), for a field in which 15 means no register. */
void arm_write_unless_pc(struct instruction *out, unsigned int number);
void arm_add(struct instruction *out, unsigned int number, unsigned int base, int32_t offset);
void arm_add_register(struct instruction *out, unsigned int number, unsigned int base,
		      unsigned int index, int sign);
void arm_load_literal(struct instruction *out, unsigned int number, const struct span *code,
		      uint64_t address);

/* Jumps to the address in a register. @leaves means that this is known to be a tail call. */
void arm_jump(struct instruction *out, unsigned int number, bool leaves);

/* Moves the registers @numbers to or from consecutive words. */
void arm_transfer(struct instruction *out, bool loads, const uint8_t *numbers, size_t count,
		  struct arm_address address);
/* Loads or stores a byte or a halfword. */
void arm_transfer_narrow(struct instruction *out, bool loads, unsigned int number,
			 struct arm_address address);
/* LDM and STM, from the fields of their A32 encoding. */
void arm_transfer_multiple(struct instruction *out, uint32_t word);

/* Coprocessor and floating-point instructions, whose low 28 bits are the same in both sets. */
void arm_coprocessor(struct instruction *out, uint32_t word);
/* VLD1 and its kin. */
void arm_vector_transfer(struct instruction *out, uint32_t word);
