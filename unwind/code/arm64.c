/* What A64 instructions do to the stack and to the flow of control (Arm ARM, C4.1). */
#include "unwind/code/instruction.h"

enum {
	X16 = 16,
	X17 = 17,
	LR = 30,
	SP = 31
};

#define STP_X16_LR_PUSH 0xa9bf7bf0

/* For a field in which 31 means the zero register. */
static unsigned int unless_zero(unsigned int number)
{
	return number == 31 ? SLOT_NONE : number;
}

/* The PLT's header pushes two words, which the resolver pops. */
static bool is_jump_to_resolver(const struct span *code, uint64_t address)
{
	return instruction_word(code, address - 16) == STP_X16_LR_PUSH;
}

static void register_branch_decode(const struct span *code, uint64_t address, uint32_t word,
				   struct instruction *out)
{
	enum {
		JUMP,
		CALL,
		RETURN
	};
	unsigned int kind = bits(word, 23, 21), target = bits(word, 9, 5);
	/* Linkers' stubs and tail calls jump through these two registers, and switches do not. */
	bool leaves = target == X16 || target == X17;

	if (kind == CALL) {
		out->flow = FLOW_CALL;
	} else if (kind == RETURN) { /* the forms that authenticate have no register field */
		out->flow = FLOW_RETURN;
		instruction_add(out, EFFECT_SET, SLOT_PC, target == 31 ? LR : target, 0);
	} else if (kind == JUMP) {
		out->flow = leaves || target == LR ? FLOW_RETURN : FLOW_COMPUTED;
		instruction_add(out, EFFECT_SET, SLOT_PC, LR, 0);
		if (leaves && is_jump_to_resolver(code, address))
			instruction_add(out, EFFECT_SET, SP, SP, 16);
	} else {
		out->flow = FLOW_STOP;
	}
}

static void branch_decode(const struct span *code, uint64_t address, uint32_t word,
			  struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) {
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		out->target = address + 4 * sign_extend(word, 26);
	} else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) { /* cbz, tbz, b.cond */
		out->flow = FLOW_JUMP;
		out->conditional = true;
		out->target =
			address +
			4 * sign_extend(word >> 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19);
	} else if ((word & 0xfe000000) == 0xd6000000) {
		register_branch_decode(code, address, word, out);
	} else if (word >> 24 == 0xd4 && bits(word, 23, 21)) { /* brk and hlt, but not svc */
		out->flow = FLOW_STOP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		instruction_clobber(out, unless_zero(bits(word, 4, 0)));
	}
}

static void immediate_decode(uint32_t word, struct instruction *out)
{
	unsigned int destination = bits(word, 4, 0);
	bool wide = word >> 31, sets_flags = bits(word, 29, 29);
	int64_t amount = bits(word, 21, 10) << (bits(word, 22, 22) ? 12 : 0);

	if (bits(word, 28, 23) == 0x22 && wide && !sets_flags)
		instruction_add(out, EFFECT_SET, destination, bits(word, 9, 5),
				bits(word, 30, 30) ? -amount : amount);
	else if (bits(word, 30, 21) == 0x294) /* movz, not shifted: the size of a large frame */
		instruction_add(out, EFFECT_SET, unless_zero(destination), SLOT_NONE,
				bits(word, 20, 5));
	else if (bits(word, 28, 23) == 0x24 && bits(word, 30, 29) != 3) /* `and` can align sp */
		instruction_clobber(out, destination);
	else
		instruction_clobber(out, unless_zero(destination));
}

static void register_decode(uint32_t word, struct instruction *out)
{
	unsigned int destination = bits(word, 4, 0), other = bits(word, 20, 16);

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && other != 31) /* mov */
		instruction_add(out, EFFECT_SET, unless_zero(destination), other, 0);
	else if ((word & 0xbfe0fc00) == 0x8b206000) /* add or sub of a 64-bit register */
		instruction_add_register(out, destination, bits(word, 9, 5), unless_zero(other),
					 bits(word, 30, 30) ? -1 : 1);
	else if ((word & 0x3fe00000) == 0x0b200000) /* the same, extended or shifted */
		instruction_clobber(out, destination);
	else if ((word & 0xffff0000) != 0xdac10000 && bits(word, 28, 21) != 0xd2)
		/*
		 * The tests exclude pointer signing, which does not change the address for the
		 * analysis, and ccmp, which writes only flags.
		 */
		instruction_clobber(out, unless_zero(destination));
}

static void transfer_add(struct instruction *out, bool loads, bool whole, unsigned int number,
			 unsigned int base, int64_t offset)
{
	if (whole)
		instruction_add(out, loads ? EFFECT_LOAD : EFFECT_STORE, unless_zero(number), base,
				offset);
	else if (loads)
		instruction_clobber(out, unless_zero(number));
}

static void pair_decode(uint32_t word, struct instruction *out)
{
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	unsigned int size = bits(word, 31, 30), mode = bits(word, 24, 23), base = bits(word, 9, 5);
	bool is_vector = bits(word, 26, 26), loads = bits(word, 22, 22);
	/* Size 1 without a load is stgp, which moves tag granules. */
	int64_t scale = is_vector ? 4 << size : size == 2 ? 8 : size == 1 && !loads ? 16 : 4;
	int64_t offset = scale * sign_extend(word >> 15, 7), at = mode == POST_INDEX ? 0 : offset;

	/* If the first register is the base, its old value still addresses the second. */
	if (!is_vector) {
		transfer_add(out, loads, size == 2, bits(word, 14, 10), base, at + 8);
		transfer_add(out, loads, size == 2, bits(word, 4, 0), base, at);
	}
	if (mode == POST_INDEX || mode == PRE_INDEX)
		instruction_add(out, EFFECT_SET, base, base, offset);
}

static void single_decode(uint32_t word, struct instruction *out)
{
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	unsigned int size = bits(word, 31, 30), operation = bits(word, 23, 22),
		     base = bits(word, 9, 5);
	bool is_scaled = bits(word, 24, 24), has_immediate = is_scaled || !bits(word, 21, 21);
	unsigned int mode = !is_scaled && has_immediate ? bits(word, 11, 10) : 0;
	int64_t offset =
		is_scaled ? (int64_t)bits(word, 21, 10) << size : sign_extend(word >> 12, 9);
	bool is_prefetch = size == 3 && operation == 2;

	if (!bits(word, 26, 26) && !is_prefetch)
		transfer_add(out, operation, size == 3 && has_immediate, bits(word, 4, 0), base,
			     mode == POST_INDEX ? 0 : offset);
	if (mode == POST_INDEX || mode == PRE_INDEX)
		instruction_add(out, EFFECT_SET, base, base, offset);
}

static void decode(const struct span *code, uint64_t address, struct instruction *out)
{
	uint32_t word = instruction_word(code, address);

	instruction_reset(out);
	out->size = 4;
	if (word >> 16 == 0) /* udf, or no code */
		out->flow = FLOW_STOP;
	else if (bits(word, 28, 26) == 5)
		branch_decode(code, address, word, out);
	else if (bits(word, 28, 26) == 4)
		immediate_decode(word, out);
	else if (bits(word, 27, 25) == 5)
		register_decode(word, out);
	else if ((word & 0x3a000000) == 0x28000000)
		pair_decode(word, out);
	else if ((word & 0x3a000000) == 0x38000000)
		single_decode(word, out);
	else if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl, by an unknown amount */
		instruction_clobber(out, bits(word, 4, 0));
}

static bool follows_call(const struct span *code, uint64_t address)
{
	struct instruction before;

	decode(code, address - 4, &before);
	return before.flow == FLOW_CALL;
}

/* An entry lowers the stack pointer, and the instruction before it does not. */
static bool looks_like_entry(const struct span *code, uint64_t address)
{
	bool lowers[2] = { false, false };

	for (uint64_t i = 0; i < 2; i++) {
		struct instruction instruction;

		decode(code, address - 4 * i, &instruction);
		if (instruction.effect_count) {
			const struct effect *last =
				&instruction.effects[instruction.effect_count - 1];

			lowers[i] = last->kind == EFFECT_SET && last->slot == SP &&
				    last->base == SP && last->offset < 0;
		}
	}
	return lowers[0] && !lowers[1];
}

const struct instruction_set instructions_arm64 = {
	.decode = decode,
	.follows_call = follows_call,
	.looks_like_entry = looks_like_entry,
	.alignment = 4,
};
