/* What Thumb instructions do to the stack and to the flow of control (ARMv7-A ARM, A6). */
#include "unwind/code/arm_t32.h"

#include "unwind/code/arm_effects.h"

/* LDM and STM as arm_transfer_multiple() takes them. */
#define PUSH 0x012d0000
#define POP 0x00bd0000
#define ASCENDING 0x00800000
#define WRITE_BACK 0x00200000
#define LOAD 0x00100000

/* The value of the pc in the calculation of a literal's address. */
static uint64_t aligned_pc(uint64_t address)
{
	return (address + 4) & ~UINT64_C(3);
}

static void branch(struct instruction *out, uint64_t address, int64_t distance, bool conditional)
{
	out->flow = FLOW_JUMP;
	out->target = address + 4 + distance;
	out->conditional = conditional;
}

/* Thumb-1 cannot pop to lr: it returns by `pop {rN}`, perhaps `add sp`, and `bx rN`. */
static bool was_just_popped(const struct span *code, uint64_t address, unsigned int number)
{
	uint32_t before = arm_halfword(code, address - 2);

	if ((before & 0xff80) == 0xb000)
		before = arm_halfword(code, address - 4);
	return number < 4 && before == (0xbc00 | 1u << number);
}

/* Linkers' veneers compute their target in ip, by `add ip, pc` or `movt`. */
static bool is_veneer(const struct span *code, uint64_t address)
{
	return arm_halfword(code, address - 2) == 0x44fc ||
	       (instruction_word(code, (address & ~THUMB_BIT) - 4) & 0x8f00fbf0) == 0x0c00f2c0;
}

static void high_register_decode(const struct span *code, uint64_t address, uint32_t half,
				 struct instruction *out)
{
	enum {
		ADD,
		CMP,
		MOV
	};
	unsigned int operation = bits(half, 9, 8), source = bits(half, 6, 3),
		     destination = bits(half, 7, 7) << 3 | bits(half, 2, 0);

	if (operation == CMP)
		return;
	if (operation == ADD) {
		arm_add_register(out, destination, destination, source, 1);
	} else if (operation == MOV) {
		arm_add(out, destination, source, 0);
	} else if (bits(half, 7, 7)) {
		out->flow = FLOW_CALL;
		/* A switch to ARM state, which starts a PLT entry for Thumb callers. */
	} else if (source == ARM_PC) {
		out->flow = FLOW_JUMP;
		out->target = aligned_pc(address);
	} else if (source == ARM_LR && (arm_halfword(code, address - 2) & 0xff87) == 0x4486) {
		arm_write(out, ARM_PC); /* `add lr, rN` came before: a switch */
	} else if (was_just_popped(code, address, source)) {
		out->flow = FLOW_RETURN;
		instruction_add(out, EFFECT_SET, SLOT_PC, source, 0);
	} else {
		arm_jump(out, source, source == ARM_IP && is_veneer(code, address));
	}
}

static void miscellaneous_decode(uint64_t address, uint32_t half, struct instruction *out)
{
	int32_t amount = 4 * (int32_t)bits(half, 6, 0);

	if (bits(half, 11, 8) == 0)
		arm_add(out, ARM_SP, ARM_SP, bits(half, 7, 7) ? -amount : amount);
	else if ((half & 0x0500) == 0x0100) /* cbz, cbnz */
		branch(out, address, bits(half, 9, 9) << 6 | bits(half, 7, 3) << 1, true);
	else if (bits(half, 10, 8) == 2) /* extensions and reversals */
		arm_write(out, bits(half, 2, 0));
	else if (bits(half, 11, 9) == 2)
		arm_transfer_multiple(out, PUSH | bits(half, 8, 8) << ARM_LR | bits(half, 7, 0));
	else if (bits(half, 11, 9) == 6)
		arm_transfer_multiple(out, POP | bits(half, 8, 8) << ARM_PC | bits(half, 7, 0));
	else if (bits(half, 11, 8) == 14) /* bkpt */
		out->flow = FLOW_STOP;
	else if (bits(half, 11, 8) == 15 && bits(half, 3, 0)) /* IT */
		out->conditional_run = 4 - __builtin_ctz(half);
}

static void narrow_decode(const struct span *code, uint64_t address, uint32_t half,
			  struct instruction *out)
{
	uint8_t low = bits(half, 2, 0), middle = bits(half, 5, 3), high = bits(half, 10, 8);
	int32_t byte = (int32_t)bits(half, 7, 0);
	int sign = bits(half, 9, 9) ? -1 : 1;
	bool loads = bits(half, 11, 11);

	switch (half >> 11) {
	case 0 ... 2: /* shifts; a shift by 0 is a move */
		if (half >> 6)
			arm_write(out, low);
		else
			arm_add(out, low, middle, 0);
		break;
	case 3:
		if (bits(half, 10, 10))
			arm_add(out, low, middle, sign * (int32_t)bits(half, 8, 6));
		else
			arm_add_register(out, low, middle, bits(half, 8, 6), sign);
		break;
	case 4:
		arm_add(out, high, SLOT_NONE, byte);
		break;
	case 6 ... 7:
		arm_add(out, high, high, bits(half, 11, 11) ? -byte : byte);
		break;
	case 8:
		if (bits(half, 10, 10))
			high_register_decode(code, address, half, out);
		else if (bits(half, 9, 6) != 8 && bits(half, 9, 7) != 5) /* tst; cmp and cmn */
			arm_write(out, low);
		break;
	case 9:
		arm_load_literal(out, high, code, aligned_pc(address) + 4 * (uint64_t)byte);
		break;
	case 10 ... 11: /* with a register for an offset; the first three store */
		if (bits(half, 11, 9) >= 3)
			arm_write(out, low);
		break;
	case 12 ... 13:
		arm_transfer(out, loads, &low, 1,
			     (struct arm_address){ middle, 4 * (int32_t)bits(half, 10, 6),
						   .indexes_first = true });
		break;
	case 15: /* ldrb, ldrh */
	case 17:
		arm_write(out, low);
		break;
	case 18 ... 19:
		arm_transfer(out, loads, &high, 1,
			     (struct arm_address){ ARM_SP, 4 * byte, .indexes_first = true });
		break;
	case 20 ... 21:
		arm_add(out, high, bits(half, 11, 11) ? ARM_SP : ARM_PC, 4 * byte);
		break;
	case 22 ... 23:
		miscellaneous_decode(address, half, out);
		break;
	case 24 ... 25:
		arm_transfer_multiple(out, ASCENDING | (loads ? LOAD : 0) |
						   (loads && half >> high & 1 ? 0 : WRITE_BACK) |
						   high << 16 | byte);
		break;
	case 26 ... 27:
		if (half >> 8 == 0xde) /* udf */
			out->flow = FLOW_STOP;
		else if (half >> 8 == 0xdf) /* svc */
			arm_write(out, 0);
		else
			branch(out, address, 2 * sign_extend(half, 8), true);
		break;
	case 28:
		branch(out, address, 2 * sign_extend(half, 11), false);
		break;
	default: /* cmp, strb, strh */
		break;
	}
}

static void dual_decode(uint32_t word, struct instruction *out)
{
	uint8_t data[] = { bits(word, 15, 12), bits(word, 11, 8) };
	struct arm_address address = arm_address_of(word, 4 * (int32_t)bits(word, 7, 0));
	bool loads = bits(word, 20, 20);

	if (address.indexes_first || address.writes_back) {
		arm_transfer(out, loads, data, 2, address);
	} else if ((word & 0x0090ffe0) == 0x0090f000) { /* tbb, tbh */
		arm_write(out, ARM_PC);
	} else if (loads) { /* the rest are exclusives */
		arm_write_unless_pc(out, data[0]);
		arm_write_unless_pc(out, data[1]);
	} else {
		arm_write_unless_pc(out, bits(word, 23, 23) ? bits(word, 3, 0) : data[1]);
	}
}

/* ThumbExpandImm() */
static uint32_t immediate_expand(uint32_t twelve)
{
	static const uint32_t patterns[] = { 1, 0x00010001, 0x01000100, 0x01010101 };
	uint32_t rotated = 0x80 | bits(twelve, 6, 0), rotation = twelve >> 7;

	if (twelve >> 10 == 0)
		return bits(twelve, 7, 0) * patterns[twelve >> 8];
	return rotated >> rotation | rotated << (32 - rotation);
}

static void data_decode(uint32_t word, struct instruction *out)
{
	enum {
		ORR = 2,
		ADD = 8,
		SUB = 13,
		ADDW = 16,
		MOVW = 18,
		SUBW = 21
	};
	bool is_immediate = bits(word, 28, 28), is_plain = !is_immediate && !(word & 0x70f0);
	unsigned int operation = bits(word, is_immediate ? 25 : 24, 21), first = bits(word, 19, 16),
		     destination = bits(word, 11, 8);
	uint32_t twelve = bits(word, 26, 26) << 11 | bits(word, 14, 12) << 8 | bits(word, 7, 0);
	uint32_t constant = operation >= ADDW ? twelve : immediate_expand(twelve);
	bool adds = operation == ADD || operation == ADDW,
	     is_sum = adds || operation == SUB || operation == SUBW,
	     moves = operation == ORR && first == ARM_PC;

	if (destination == ARM_PC) /* comparisons */
		return;
	if (is_sum && is_immediate)
		arm_add(out, destination, first, (int32_t)(adds ? constant : -constant));
	else if (is_sum && is_plain)
		arm_add_register(out, destination, first, bits(word, 3, 0), adds ? 1 : -1);
	else if (moves && is_plain)
		arm_add(out, destination, bits(word, 3, 0), 0);
	else if (moves && is_immediate)
		arm_add(out, destination, SLOT_NONE, (int32_t)constant);
	else if (operation == MOVW)
		arm_add(out, destination, SLOT_NONE, (int32_t)(first << 12 | twelve));
	else
		arm_write(out, destination);
}

static void control_decode(uint64_t address, uint32_t word, struct instruction *out)
{
	uint32_t s = bits(word, 26, 26), j1 = bits(word, 13, 13), j2 = bits(word, 11, 11),
		 low = bits(word, 10, 0) << 1;
	bool links = bits(word, 14, 14), stays_in_thumb = bits(word, 12, 12);

	if (links || stays_in_thumb) {
		branch(out, stays_in_thumb ? address : address & ~UINT64_C(3),
		       sign_extend(s << 24 | (j1 == s) << 23 | (j2 == s) << 22 |
					   bits(word, 25, 16) << 12 | low,
				   25),
		       false);
		out->flow = links ? FLOW_CALL : FLOW_JUMP;
	} else if (bits(word, 25, 23) != 7) {
		branch(out, address,
		       sign_extend(s << 20 | j2 << 19 | j1 << 18 | bits(word, 21, 16) << 12 | low,
				   21),
		       true);
	} else if (s) { /* udf */
		out->flow = FLOW_STOP;
	} else if (bits(word, 22, 21) == 3) { /* mrs */
		arm_write_unless_pc(out, bits(word, 11, 8));
	}
}

static void single_decode(const struct span *code, uint64_t at, uint32_t word,
			  struct instruction *out)
{
	struct arm_address address = arm_address_of(word, (int32_t)bits(word, 11, 0));
	int32_t byte = (int32_t)bits(word, 7, 0);
	uint8_t data = bits(word, 15, 12);
	bool loads = bits(word, 20, 20);

	address.indexes_first = true;
	address.writes_back = false;
	if (address.base != ARM_PC && !bits(word, 23, 23))
		address = bits(word, 11, 11)
				  ? (struct arm_address){ address.base,
							  bits(word, 9, 9) ? byte : -byte,
							  bits(word, 10, 10), bits(word, 8, 8) }
				  : (struct arm_address){ .base = SLOT_NONE };

	if (bits(word, 22, 21) != 2)
		arm_transfer_narrow(out, loads, data, address);
	else if (loads && address.base == ARM_PC)
		arm_load_literal(out, data, code, aligned_pc(at) + address.offset);
	else
		arm_transfer(out, loads, &data, 1, address);
}

static void wide_decode(const struct span *code, uint64_t address, uint32_t word,
			struct instruction *out)
{
	if ((word & 0xfe400000) == 0xe8000000) {
		arm_transfer_multiple(out, word);
	} else if ((word & 0xfe400000) == 0xe8400000) {
		dual_decode(word, out);
	} else if (word >> 25 == 0x75 || (word & 0xf8008000) == 0xf0000000) {
		data_decode(word, out);
	} else if (word >> 27 == 0x1e) {
		control_decode(address, word, out);
	} else if (bits(word, 26, 26)) {
		arm_coprocessor(out, word);
	} else if ((word & 0xff100000) == 0xf9000000) {
		arm_vector_transfer(out, word);
	} else if (word >> 25 == 0x7c) {
		single_decode(code, address, word, out);
	} else { /* operations on registers, and multiplications */
		arm_write_unless_pc(out, bits(word, 11, 8));
		if (word >> 23 == 0x1f7) /* long ones */
			arm_write_unless_pc(out, bits(word, 15, 12));
	}
}

void t32_decode(const struct span *code, uint64_t address, struct instruction *out)
{
	uint32_t half = arm_halfword(code, address);

	out->size = thumb_is_wide(half) ? 4 : 2;
	if (!half || !span_contains(code, address & ~THUMB_BIT, out->size))
		out->flow = FLOW_STOP;
	else if (out->size == 2)
		narrow_decode(code, address, half, out);
	else
		wide_decode(code, address, half << 16 | arm_halfword(code, address + 2), out);
}
