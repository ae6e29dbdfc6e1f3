/* What ARM instructions do to the stack and to the flow of control (ARMv7-A ARM, A5). */
#include "unwind/code/arm_a32.h"

#include "unwind/code/arm_effects.h"

#define ALWAYS 14
#define UNCONDITIONAL 15
#define MOV_LR_PC 0x01a0e00f
#define MAX_CONDITIONAL_RUN 4

static void data_decode(uint32_t word, struct instruction *out)
{
	enum {
		SUB = 2,
		ADD = 4,
		MOV = 13
	};
	unsigned int operation = bits(word, 24, 21), destination = bits(word, 15, 12),
		     first = bits(word, 19, 16), rotation = 2 * bits(word, 11, 8);
	uint32_t constant = bits(word, 7, 0) >> rotation | bits(word, 7, 0) << (-rotation & 31);
	bool is_immediate = bits(word, 25, 25), is_plain = !is_immediate && !bits(word, 11, 4),
	     is_sum = operation == ADD || operation == SUB;

	if (bits(word, 24, 23) == 2) /* comparisons */
		return;
	if (is_sum && is_immediate)
		arm_add(out, destination, first,
			(int32_t)(operation == ADD ? constant : -constant));
	else if (is_sum && is_plain)
		arm_add_register(out, destination, first, bits(word, 3, 0),
				 operation == ADD ? 1 : -1);
	else if (operation == MOV && is_plain)
		arm_add(out, destination, bits(word, 3, 0), 0);
	else if (operation == MOV && is_immediate)
		arm_add(out, destination, SLOT_NONE, (int32_t)constant);
	else
		arm_write(out, destination);
}

/* Linkers' veneers compute their target in ip, by `add ip, ..pc..`, `movt` or a literal. */
static bool is_veneer(const struct span *code, uint64_t address)
{
	uint32_t before = instruction_word(code, address - 4);

	return before == 0xe08cc00f || before == 0xe08fc00c ||
	       (before & 0xfff0f000) == 0xe340c000 || (before & 0xfffff000) == 0xe59fc000;
}

/* Decodes the instructions that use the encodings of comparisons which set no flags. */
static void miscellaneous_decode(const struct span *code, uint64_t address, uint32_t word,
				 struct instruction *out)
{
	unsigned int low = bits(word, 3, 0);

	if (bits(word, 27, 20) == 0x30) { /* movw */
		arm_add(out, bits(word, 15, 12), SLOT_NONE,
			(int32_t)(bits(word, 19, 16) << 12 | bits(word, 11, 0)));
	} else if (bits(word, 27, 4) == 0x12fff1) {
		arm_jump(out, low, low == ARM_IP && is_veneer(code, address));
	} else if (bits(word, 27, 4) == 0x12fff3) {
		out->flow = FLOW_CALL;
	} else if ((word & 0x0ff000f0) == 0x01200070) { /* bkpt */
		out->flow = FLOW_STOP;
	} else if (!bits(word, 25, 25) && bits(word, 7, 7)) { /* multiplications of halfwords */
		arm_write_unless_pc(out, bits(word, 19, 16));
		if (bits(word, 22, 21) == 2)
			arm_write_unless_pc(out, bits(word, 15, 12));
	} else {
		arm_write_unless_pc(out, bits(word, 15, 12));
	}
}

/* With a register for an offset, the address is not known. */
static struct arm_address address_decode(uint32_t word, bool is_immediate, uint32_t distance,
					 struct instruction *out)
{
	struct arm_address address = arm_address_of(word, (int32_t)distance);

	address.writes_back |= !address.indexes_first;
	if (is_immediate)
		return address;
	if (address.writes_back)
		arm_write_unless_pc(out, address.base);
	return (struct arm_address){ .base = SLOT_NONE };
}

/* Decodes the instructions with bits 7 and 4 set: multiplications, extra loads and stores. */
static void extra_decode(uint32_t word, struct instruction *out)
{
	enum {
		MULTIPLY,
		LOAD_PAIR = 2,
		STORE_PAIR
	};
	unsigned int kind = bits(word, 6, 5), data = bits(word, 15, 12);
	bool loads = bits(word, 20, 20);

	if (kind == MULTIPLY && bits(word, 24, 24)) { /* exclusives, and swp */
		arm_write_unless_pc(out, data);
		if (bits(word, 23, 20) == 0xb) /* ldrexd */
			arm_write_unless_pc(out, data | 1);
	} else if (kind == MULTIPLY) {
		arm_write_unless_pc(out, bits(word, 19, 16));
		if (bits(word, 23, 23) || bits(word, 23, 20) == 4) /* long ones, and umaal */
			arm_write_unless_pc(out, data);
	} else {
		struct arm_address address = address_decode(
			word, bits(word, 22, 22), bits(word, 11, 8) << 4 | bits(word, 3, 0), out);

		if (!loads && (kind == LOAD_PAIR || kind == STORE_PAIR))
			arm_transfer(out, kind == LOAD_PAIR, (uint8_t[]){ data, data | 1 }, 2,
				     address);
		else
			arm_transfer_narrow(out, loads, data, address);
	}
}

static void single_decode(const struct span *code, uint64_t at, uint32_t word,
			  struct instruction *out)
{
	struct arm_address address =
		address_decode(word, !bits(word, 25, 25), bits(word, 11, 0), out);
	uint8_t data = bits(word, 15, 12);
	bool loads = bits(word, 20, 20);

	if (bits(word, 22, 22))
		arm_transfer_narrow(out, loads, data, address);
	else if (loads && address.base == ARM_PC)
		arm_load_literal(out, data, code, at + 8 + address.offset);
	else
		arm_transfer(out, loads, &data, 1, address);
}

static void media_decode(uint32_t word, struct instruction *out)
{
	/* Multiplications, divisions and usad8 have their destination in bits 19 to 16. */
	bool multiplies = bits(word, 24, 23) == 2 || bits(word, 24, 20) == 0x18;

	if ((word & 0x01f000e0) == 0x01f000e0) /* udf */
		out->flow = FLOW_STOP;
	if (multiplies)
		arm_write_unless_pc(out, bits(word, 19, 16));
	if (!multiplies || bits(word, 24, 20) == 0x14)
		arm_write_unless_pc(out, bits(word, 15, 12));
}

static void unconditional_decode(uint64_t address, uint32_t word, struct instruction *out)
{
	if (bits(word, 27, 25) == 5) { /* blx */
		out->flow = FLOW_CALL;
		out->target = (address + 8 + sign_extend(word << 2 | bits(word, 24, 24) << 1, 26)) |
			      THUMB_BIT;
	} else if ((word & 0x0f100000) == 0x04000000) {
		arm_vector_transfer(out, word);
	} else {
		arm_coprocessor(out, word);
	}
}

static void conditional_decode(const struct span *code, uint64_t address, uint32_t word,
			       struct instruction *out)
{
	if ((word & 0x0e000090) == 0x00000090) {
		extra_decode(word, out);
	} else if ((word & 0x0d900000) == 0x01000000) {
		miscellaneous_decode(code, address, word, out);
	} else if (bits(word, 27, 26) == 0) {
		data_decode(word, out);
	} else if ((word & 0x0e000010) == 0x06000010) {
		media_decode(word, out);
	} else if (bits(word, 27, 26) == 1) {
		single_decode(code, address, word, out);
	} else if (bits(word, 27, 25) == 4) {
		arm_transfer_multiple(out, word);
	} else if (bits(word, 27, 25) == 5) {
		out->flow = bits(word, 24, 24) ? FLOW_CALL : FLOW_JUMP;
		out->target = address + 8 + sign_extend(word << 2, 26);
	} else if (bits(word, 27, 24) == 15) { /* svc */
		arm_write(out, 0);
	} else {
		arm_coprocessor(out, word);
	}
}

void a32_decode(const struct span *code, uint64_t address, struct instruction *out)
{
	uint32_t word = instruction_word(code, address), condition = word >> 28;

	out->size = 4;
	if (!word || address % 4)
		out->flow = FLOW_STOP;
	else if (condition == UNCONDITIONAL)
		unconditional_decode(address, word, out);
	else
		conditional_decode(code, address, word, out);

	/*
	 * `mov lr, pc` before a jump makes it a call. ARMv4 code calls through a register in this
	 * way, and clang uses it for functions that do not return.
	 */
	if (out->flow != FLOW_NEXT && out->flow != FLOW_STOP &&
	    instruction_word(code, address - 4) == (condition << 28 | MOV_LR_PC)) {
		out->flow = FLOW_CALL;
		out->effect_count = 0;
	}

	out->conditional = condition < ALWAYS && out->flow != FLOW_STOP;
	/* The rest of a conditional epilogue has the same condition, like an IT block in Thumb. */
	if (out->conditional && out->flow == FLOW_NEXT && instruction_writes(out, ARM_SP)) {
		while (out->conditional_run < MAX_CONDITIONAL_RUN &&
		       instruction_word(code, address + 4 + 4 * (uint64_t)out->conditional_run) >>
				       28 ==
			       condition)
			out->conditional_run++;
	}
}
