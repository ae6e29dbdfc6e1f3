/* What POWER instructions do to the stack and to the flow of control (Power ISA 3.1, book I). */
#include "unwind/code/instruction.h"

enum {
	LR = SLOT_EXTRA
};

#define MTCTR_R12 0x7d8903a6
#define BCL_FOR_ADDRESS 0x429f0001 /* bcl 20,31, by which code reads its own address */
#define STD_R0_AS_LINK 0xf8010010
#define BLR 0x4e800020
#define TRAP 0x7fe00008
#define SPR_LR 0x100 /* 8, with its halves swapped as they are encoded */

/* Bits 25:21 of a conditional branch say what it ignores: the condition, and the counter. */
static bool is_conditional(uint32_t word)
{
	return (bits(word, 25, 21) & 0x14) != 0x14;
}

/* A callee's global entry point expects its own address in r12. A switch does not use r12. */
static bool is_tail_call(const struct span *code, uint64_t address)
{
	return instruction_word(code, address - 4) == MTCTR_R12 ||
	       instruction_word(code, address - 8) == MTCTR_R12;
}

static void register_branch_decode(const struct span *code, uint64_t address, uint32_t word,
				   struct instruction *out)
{
	enum {
		TO_LR = 16,
		TO_CTR = 528
	};
	unsigned int operation = bits(word, 10, 1);

	if (operation != TO_LR && operation != TO_CTR)
		return;
	out->conditional = is_conditional(word);
	if (word & 1) {
		out->flow = FLOW_CALL;
		return;
	}
	out->flow = operation == TO_LR || is_tail_call(code, address) ? FLOW_RETURN : FLOW_COMPUTED;
	instruction_add(out, EFFECT_SET, SLOT_PC, LR, 0);
}

/*
 * At -Os a prologue calls _savegpr0_N or _savefpr_N, which store registers N to 31 below the stack
 * pointer, and r0 as the return address: ELFv2, "Register Save and Restore Functions".
 */
static bool is_save_routine(const struct span *code, uint64_t address)
{
	uint32_t first = instruction_word(code, address), operation = first >> 26;
	uint32_t number = bits(first, 25, 21);

	if ((operation != 62 && operation != 54) || number < 14) /* std, stfd */
		return false;
	for (; number < 32; number++, address += 4) {
		uint16_t offset = (number - 32) * 8;

		if (instruction_word(code, address) !=
		    (operation << 26 | number << 21 | 1 << 16 | offset))
			return false;
	}
	return instruction_word(code, address) == STD_R0_AS_LINK &&
	       instruction_word(code, address + 4) == BLR;
}

static void extended_decode(uint32_t word, struct instruction *out)
{
	enum {
		STDUX = 181,
		ADD = 266,
		XOR = 316,
		MFSPR = 339,
		OR = 444,
		MTSPR = 467
	};
	unsigned int first = bits(word, 25, 21), second = bits(word, 20, 16),
		     third = bits(word, 15, 11);
	bool names_lr = bits(word, 20, 11) == SPR_LR;

	switch (bits(word, 10, 1)) {
	case STDUX:
		instruction_add_register(out, second, second, third, 1);
		break;
	case ADD:
		instruction_add_register(out, first, second, third, 1);
		break;
	case XOR: /* how longjmp decodes the stack pointer */
		instruction_clobber(out, second);
		break;
	case MFSPR:
		instruction_add(out, names_lr ? EFFECT_SET : EFFECT_CLOBBER, first, LR, 0);
		break;
	case MTSPR:
		if (names_lr)
			instruction_add(out, EFFECT_SET, LR, first, 0);
		break;
	case OR:
		instruction_add(out, first == third ? EFFECT_SET : EFFECT_CLOBBER, second, first,
				0);
		break;
	default:
		if (word == TRAP)
			out->flow = FLOW_STOP;
	}
}

static void doubleword_decode(uint32_t word, bool loads, struct instruction *out)
{
	enum {
		PLAIN,
		UPDATE
	};
	unsigned int data = bits(word, 25, 21), base = bits(word, 20, 16), form = word & 3;
	int64_t offset = sign_extend(word & ~3u, 16);

	if (form <= UPDATE && base)
		instruction_add(out, loads ? EFFECT_LOAD : EFFECT_STORE, data, base, offset);
	else if (loads)
		instruction_clobber(out, data);
	if (form == UPDATE)
		instruction_add(out, EFFECT_SET, base, base, offset);
}

static void decode(const struct span *code, uint64_t address, struct instruction *out)
{
	uint32_t word = instruction_word(code, address);
	unsigned int first = bits(word, 25, 21), second = bits(word, 20, 16);

	instruction_reset(out);
	out->size = 4;
	switch (word >> 26) {
	case 0: /* also the zero that starts a traceback table */
		out->flow = FLOW_STOP;
		break;
	case 1: /* a prefix */
		out->size = 8;
		break;
	case 14: /* addi, addis; register 0 means zero */
	case 15:
		instruction_add(out, EFFECT_SET, first, second ?: SLOT_NONE,
				sign_extend(word, 16) * (word >> 26 == 15 ? 0x10000 : 1));
		break;
	case 16: /* bc */
		if ((word & 0xffff0003) == BCL_FOR_ADDRESS) {
			instruction_clobber(out, LR);
			if ((word & 0xfffc) != 4) {
				out->flow = FLOW_JUMP;
				out->target = address + sign_extend(word & ~3u, 16);
			}
			break;
		}
		out->conditional = is_conditional(word);
		/* fall through */
	case 18: /* b */
		out->flow = word & 1 ? FLOW_CALL : FLOW_JUMP;
		out->target = (word & 2 ? 0 : address) +
			      sign_extend(word & ~3u, word >> 26 == 18 ? 26 : 16);
		if (out->flow == FLOW_CALL && is_save_routine(code, out->target)) {
			out->flow = FLOW_NEXT;
			instruction_add(out, EFFECT_STORE, 0, 1, 16);
			instruction_clobber(out, LR);
		}
		break;
	case 17: /* scv, unlike sc, returns by the link register */
		if ((word & 3) == 1)
			instruction_clobber(out, LR);
		break;
	case 19:
		register_branch_decode(code, address, word, out);
		break;
	case 20 ... 21: /* rotations and logic write their second register; ori 0,0,0 is nop */
	case 24 ... 30:
		if (first != second || (word & 0xffff) || word >> 26 != 24)
			instruction_clobber(out, second);
		break;
	case 31:
		extended_decode(word, out);
		break;
	case 32 ... 35: /* narrow loads */
	case 40 ... 43:
		instruction_clobber(out, first);
		break;
	case 58:
	case 62:
		doubleword_decode(word, word >> 26 == 58, out);
		break;
	default:
		break;
	}
}

static bool follows_call(const struct span *code, uint64_t address)
{
	struct instruction before;

	decode(code, address - 4, &before);
	/* Only the call of a save routine is decoded as FLOW_NEXT with a target. */
	return before.flow == FLOW_CALL || (before.flow == FLOW_NEXT && before.target);
}

/* There is no looks_like_entry(), as the back chain describes every frame that has made a call. */
const struct instruction_set instructions_ppc64le = {
	.decode = decode,
	.follows_call = follows_call,
	.alignment = 4,
};
