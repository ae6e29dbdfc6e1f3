/* The operations of 32-bit Arm, whichever instruction set encodes them. */
#include "unwind/code/arm_effects.h"

/* The analysis does not track the pc as a value. */
static unsigned int source_slot(unsigned int number)
{
	return number == ARM_PC ? SLOT_NONE : number;
}

void arm_write(struct instruction *out, unsigned int number)
{
	if (number == ARM_PC)
		out->flow = FLOW_COMPUTED;
	else
		instruction_clobber(out, number);
}

void arm_write_unless_pc(struct instruction *out, unsigned int number)
{
	if (number != ARM_PC)
		instruction_clobber(out, number);
}

void arm_add(struct instruction *out, unsigned int number, unsigned int base, int32_t offset)
{
	if (number == ARM_PC && base != ARM_PC && !offset)
		arm_jump(out, base, false);
	else if (number == ARM_PC || base == ARM_PC)
		arm_write(out, number);
	else
		instruction_add(out, EFFECT_SET, number, base, offset);
}

void arm_add_register(struct instruction *out, unsigned int number, unsigned int base,
		      unsigned int index, int sign)
{
	/* `add pc, ip, pc` ends a linker's veneer. */
	if (number == ARM_PC && base == ARM_IP && index == ARM_PC)
		arm_jump(out, base, true);
	else if (number == ARM_PC)
		arm_write(out, number);
	else if (index == ARM_SP && sign > 0)
		instruction_add_register(out, number, index, source_slot(base), sign);
	else
		instruction_add_register(out, number, source_slot(base), source_slot(index), sign);
}

/* Literals are tracked because the size of a large frame may be loaded from one. */
void arm_load_literal(struct instruction *out, unsigned int number, const struct span *code,
		      uint64_t address)
{
	if (number == ARM_PC)
		arm_jump(out, number, true);
	else
		instruction_add(out, EFFECT_SET, number, SLOT_NONE,
				(int32_t)instruction_word(code, address));
}

void arm_jump(struct instruction *out, unsigned int number, bool leaves)
{
	out->flow = leaves || number == ARM_LR ? FLOW_RETURN : FLOW_COMPUTED;
	instruction_add(out, EFFECT_SET, SLOT_PC, ARM_LR, 0);
}

static void word_transfer(struct instruction *out, bool loads, unsigned int number,
			  unsigned int base, int32_t offset)
{
	if (loads && number == ARM_PC)
		out->flow = FLOW_RETURN;
	instruction_add(out, loads ? EFFECT_LOAD : EFFECT_STORE,
			loads && number == ARM_PC ? SLOT_PC : source_slot(number),
			source_slot(base), offset);
}

/* Transfers consecutive words, starting at base + @offset. */
static void words_transfer(struct instruction *out, bool loads, const uint8_t *numbers,
			   size_t count, unsigned int base, int32_t offset)
{
	/* The base's old value addresses all of them, so it is loaded last. */
	for (int last = 0; last < 2; last++) {
		for (size_t i = 0; i < count; i++) {
			if ((numbers[i] == base) == last)
				word_transfer(out, loads, numbers[i], base,
					      offset + 4 * (int32_t)i);
		}
	}
}

static void write_back(struct instruction *out, struct arm_address address)
{
	if (address.writes_back)
		arm_add(out, address.base, address.base, address.offset);
}

void arm_transfer(struct instruction *out, bool loads, const uint8_t *numbers, size_t count,
		  struct arm_address address)
{
	if (loads && numbers[0] == ARM_PC && address.base != ARM_SP) {
		/* The PLT's header has pushed the return address, and the resolver pops it. */
		if (address.base != ARM_LR || !address.writes_back) {
			arm_jump(out, ARM_PC, address.base == ARM_IP);
			return;
		}
		address = (struct arm_address){ ARM_SP, 4, .writes_back = true };
	}
	words_transfer(out, loads, numbers, count, address.base,
		       address.indexes_first ? address.offset : 0);
	write_back(out, address);
}

void arm_transfer_narrow(struct instruction *out, bool loads, unsigned int number,
			 struct arm_address address)
{
	if (loads)
		arm_write_unless_pc(out, number);
	write_back(out, address);
}

void arm_transfer_multiple(struct instruction *out, uint32_t word)
{
	uint8_t numbers[16];
	size_t count = 0;

	for (unsigned int number = 0; number < ARRAY_SIZE(numbers); number++) {
		if (word >> number & 1)
			numbers[count++] = number;
	}

	struct arm_address address = arm_address_of(word, 4 * (int32_t)count);
	bool ascends = address.offset > 0;

	words_transfer(out, bits(word, 20, 20), numbers, count, address.base,
		       (ascends ? 0 : address.offset) + (address.indexes_first == ascends ? 4 : 0));
	write_back(out, address);
}

void arm_coprocessor(struct instruction *out, uint32_t word)
{
	if (bits(word, 27, 20) == 0xc5) { /* mrrc, and vmov to two registers */
		arm_write_unless_pc(out, bits(word, 15, 12));
		arm_write_unless_pc(out, bits(word, 19, 16));
	} else if (bits(word, 27, 25) == 6) { /* vpush and vpop among them */
		write_back(out, arm_address_of(word, 4 * (int32_t)bits(word, 7, 0)));
	} else if ((word & 0x0f100010) == 0x0e100010) { /* mrc, vmrs, vmov */
		arm_write_unless_pc(out, bits(word, 15, 12));
	}
}

void arm_vector_transfer(struct instruction *out, uint32_t word)
{
	if (bits(word, 3, 0) != ARM_PC)
		arm_write_unless_pc(out, bits(word, 19, 16));
}
