/*
 * A machine instruction, reduced to its effects on the stack and on the flow of control. Each
 * instruction set has a decoder that produces this form, so one analysis serves them all.
 */
#pragma once

#include "unwind/machine.h"

enum effect_kind {
	EFFECT_SET,	/* slot = base + offset; with base SLOT_NONE, the constant offset */
	EFFECT_ADD,	/* slot = base + offset * index, where offset is 1 or -1 */
	EFFECT_LOAD,	/* slot = the word at base + offset */
	EFFECT_STORE,	/* the word at base + offset = slot, which may be SLOT_NONE */
	EFFECT_CLOBBER, /* slot = an unknown value */
};

struct effect {
	uint8_t kind, slot, base, index;
	int32_t offset;
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,   /* to `target`, or 0 if that is computed */
	FLOW_JUMP,   /* to `target` */
	FLOW_RETURN, /* to the value that the effects put in SLOT_PC; also a sure tail call */
	/* A computed jump: a switch, or a tail call. The decoder adds the effects of a return. */
	FLOW_COMPUTED,
	FLOW_STOP, /* a trap, or no instruction at all */
};

#define INSTRUCTION_MAX_EFFECTS 20

struct instruction {
	uint8_t size;
	uint8_t flow;
	bool conditional; /* the instruction may also be skipped */
	/* How many of the instructions that follow are conditional too: Thumb's IT. */
	uint8_t conditional_run;
	uint8_t effect_count;
	/* On x86, SLOT_BIT() of the register that FLOW_COMPUTED jumps to, if there is one. */
	uint16_t jump_register;
	uint64_t target;
	struct effect effects[INSTRUCTION_MAX_EFFECTS]; /* in order */
};

/* Addresses here carry the architecture's mode bits. */
struct instruction_set {
	/* Always fills in @instruction. Its flow is FLOW_STOP if nothing can be decoded. */
	void (*decode)(const struct span *code, uint64_t address, struct instruction *instruction);
	/* Whether the instruction that ends at @address can be a call. */
	bool (*follows_call)(const struct span *code, uint64_t address);
	/* Optional. Whether the code at @address, and before it, looks like a function's start. */
	bool (*looks_like_entry)(const struct span *code, uint64_t address);
	/* Optional. Finds the instruction before @address; by default, `alignment` bytes back. */
	uint64_t (*previous)(const struct span *code, uint64_t address);
	/* Optional. Whether constants lie at @address, which follows a call. Slow. */
	bool (*is_data)(const struct span *code, uint64_t address);
	/*
	 * Optional. If the conditional branch at @address guards the table of a switch, stores the
	 * addresses of up to @room cases, and returns their number.
	 */
	size_t (*switch_cases)(const struct span *code, uint64_t address, uint64_t *cases,
			       size_t room);
	/* Optional. Whether the frame's size at @address depends on the condition flags. */
	bool (*frame_is_conditional)(const struct span *code, uint64_t address);
	uint8_t alignment;
	/* Whether the decoder reports every write to a general register, or only the usual ones. */
	bool reports_all_writes;
};

extern const struct instruction_set instructions_x86_64, instructions_i386, instructions_arm64,
	instructions_arm, instructions_ppc64le;

/* Only for sets whose instructions can be read backwards. */
static inline uint64_t instruction_previous(const struct instruction_set *set,
					    const struct span *code, uint64_t address)
{
	return set->previous ? set->previous(code, address) : address - set->alignment;
}

static inline bool instruction_is_data(const struct instruction_set *set, const struct span *code,
				       uint64_t address)
{
	return set->is_data && set->is_data(code, address);
}

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
				   unsigned int slot, unsigned int base, int64_t offset)
{
	if (instruction->effect_count < INSTRUCTION_MAX_EFFECTS)
		instruction->effects[instruction->effect_count++] =
			(struct effect){ kind, slot, base, SLOT_NONE, (int32_t)offset };
}

static inline void instruction_clobber(struct instruction *instruction, unsigned int slot)
{
	instruction_add(instruction, EFFECT_CLOBBER, slot, SLOT_NONE, 0);
}

/* slot = base + sign * index */
static inline void instruction_add_register(struct instruction *instruction, unsigned int slot,
					    unsigned int base, unsigned int index, int sign)
{
	instruction_add(instruction, EFFECT_ADD, slot, base, sign);
	instruction->effects[instruction->effect_count - 1].index = index;
}

static inline bool instruction_writes(const struct instruction *instruction, unsigned int slot)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		if (instruction->effects[i].slot == slot &&
		    instruction->effects[i].kind != EFFECT_STORE)
			return true;
	}
	return false;
}

/* Clears everything but the array of effects, which is large and is read only up to its count. */
static inline void instruction_reset(struct instruction *instruction)
{
	memset(instruction, 0, offsetof(struct instruction, effects));
}

/* Bits @high to @low of @word, as the manuals of fixed-width instruction sets number them. */
static inline uint32_t bits(uint32_t word, unsigned int high, unsigned int low)
{
	return word >> low & (UINT32_MAX >> (31 - high + low));
}

/* Returns zero where there is no code. No fixed-width set uses zero as an instruction. */
static inline uint32_t instruction_word(const struct span *code, uint64_t address)
{
	struct cursor c = cursor_at(code, address - code->address);

	return cursor_uint(&c, 4);
}
