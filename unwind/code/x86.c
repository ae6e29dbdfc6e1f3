/* What x86-64 and i386 instructions do to the stack and to the flow of control. */
#include "unwind/arch/arch.h"
#include "unwind/code/x86_encoding.h"

enum {
	ENCODED_BX = 3,
	ENCODED_SP,
	ENCODED_BP
};

struct decoder {
	const struct arch *arch;
	const struct span *code;
	uint64_t address;
	struct x86_fields fields;
	struct instruction *out;
};

static bool is_64(const struct decoder *d)
{
	return d->arch->word_size == 8;
}

static unsigned int slot_of(const struct decoder *d, int encoded)
{
	static const uint8_t first_slots_64[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	if (encoded < 0)
		return SLOT_NONE;
	return is_64(d) && encoded < 8 ? first_slots_64[encoded] : (unsigned int)encoded;
}

static void sp_move(struct decoder *d, int words)
{
	instruction_add(d->out, EFFECT_SET, d->arch->sp, d->arch->sp,
			(int64_t)words * d->arch->word_size);
}

static void push(struct decoder *d, unsigned int slot)
{
	instruction_add(d->out, EFFECT_STORE, slot, d->arch->sp, -d->arch->word_size);
	sp_move(d, -1);
}

static void pop(struct decoder *d, unsigned int slot)
{
	sp_move(d, 1);
	instruction_add(d->out, EFFECT_LOAD, slot, d->arch->sp, -d->arch->word_size);
}

static void leave_by(struct decoder *d, enum flow flow)
{
	d->out->flow = flow;
	pop(d, SLOT_PC);
}

static void transfer(struct decoder *d, enum flow flow)
{
	d->out->flow = flow;
	d->out->target = arch_word(d->arch, d->address + d->fields.size + d->fields.immediate);
}

static void rm_clobber(struct decoder *d)
{
	if (!d->fields.has_memory)
		instruction_clobber(d->out, slot_of(d, d->fields.rm));
}

static void move_decode(struct decoder *d)
{
	const struct x86_fields *f = &d->fields;
	unsigned int reg = slot_of(d, f->reg), rm = slot_of(d, f->rm);
	bool followed = f->whole_word && (!f->has_memory || (f->plain_memory && f->rm >= 0));

	if (f->opcode == 0x89 && followed && f->has_memory)
		instruction_add(d->out, EFFECT_STORE, reg, rm, f->displacement);
	else if (f->opcode == 0x89 && followed)
		instruction_add(d->out, EFFECT_SET, rm, reg, 0);
	else if (f->opcode == 0x89)
		rm_clobber(d);
	else if (followed)
		instruction_add(d->out,
				f->opcode == 0x8b && f->has_memory ? EFFECT_LOAD : EFFECT_SET, reg,
				rm, f->displacement);
	else
		instruction_clobber(d->out, reg);
}

static void immediate_arithmetic_decode(struct decoder *d)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};
	const struct x86_fields *f = &d->fields;
	unsigned int operation = f->reg & 7, rm = slot_of(d, f->rm);

	if (!f->has_memory && f->whole_word && (operation == ADD || operation == SUB))
		instruction_add(d->out, EFFECT_SET, rm, rm,
				operation == ADD ? f->immediate : -f->immediate);
	else if (operation != CMP)
		rm_clobber(d);
}

/*
 * The PLT's header pushes GOT[1] and jumps through GOT[2]. The resolver pops that word, and the
 * index that the PLT entry pushed.
 */
static bool is_jump_to_resolver(const struct decoder *d)
{
	enum {
		PUSH_SIZE = 6
	};
	struct x86_fields before;

	if (!x86_fields_read(d->code, d->address - PUSH_SIZE, is_64(d), &before) ||
	    before.size != PUSH_SIZE || before.opcode != 0xff || before.reg != 6 ||
	    before.rm != d->fields.rm)
		return false;
	return d->fields.displacement + (before.rm == X86_RIP ? d->fields.size : 0) ==
	       before.displacement + d->arch->word_size;
}

static void indirect_decode(struct decoder *d)
{
	enum {
		INC,
		DEC,
		CALL,
		FAR_CALL,
		JUMP,
		FAR_JUMP,
		PUSH
	};
	const struct x86_fields *f = &d->fields;
	/* A jump through the GOT always leaves the function. */
	bool through_got = f->plain_memory && (f->rm < 0 || (!is_64(d) && f->rm == ENCODED_BX));

	switch (f->reg & 7) {
	case INC:
	case DEC:
		rm_clobber(d);
		break;
	case CALL:
		d->out->flow = FLOW_CALL;
		break;
	case JUMP:
		if (through_got && is_jump_to_resolver(d))
			sp_move(d, 2);
		if (!f->has_memory)
			d->out->jump_register = SLOT_BIT(slot_of(d, f->rm));
		leave_by(d, through_got ? FLOW_RETURN : FLOW_COMPUTED);
		break;
	case PUSH:
		push(d, f->has_memory ? SLOT_NONE : slot_of(d, f->rm));
		break;
	default:
		d->out->flow = FLOW_STOP;
	}
}

static bool flow_decode(struct decoder *d)
{
	switch (d->fields.opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x0f80 ... 0x0f8f:
		d->out->conditional = true;
		/* fall through */
	case 0xe9:
	case 0xeb:
		transfer(d, FLOW_JUMP);
		return true;
	case 0xe8:
		if (d->fields.immediate || is_64(d))
			transfer(d, FLOW_CALL);
		else /* by which i386 code reads its own address */
			push(d, SLOT_NONE);
		return true;
	case 0xc2: /* the arguments that it pops belong to the caller's frame */
	case 0xc3:
		leave_by(d, FLOW_RETURN);
		return true;
	case 0xff:
		indirect_decode(d);
		return true;
	case 0x60 ... 0x61: /* pusha and popa */
	case 0x9a:	    /* far transfers */
	case 0xca ... 0xcb:
	case 0xcf:
	case 0xea:
	case 0xc8: /* enter */
	case 0xcc: /* traps */
	case 0xf4:
	case 0x0f0b:
		d->out->flow = FLOW_STOP;
		return true;
	default:
		return false;
	}
}

static void data_decode(struct decoder *d)
{
	const struct x86_fields *f = &d->fields;

	switch (f->opcode) {
	case 0x50 ... 0x57:
		push(d, slot_of(d, f->opcode_register));
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(d, SLOT_NONE);
		break;
	case 0x58 ... 0x5f:
		pop(d, slot_of(d, f->opcode_register));
		break;
	case 0x8f:
	case 0x9d:
		pop(d, f->has_memory ? SLOT_NONE : slot_of(d, f->rm));
		break;
	case 0xc9: /* leave */
		instruction_add(d->out, EFFECT_SET, d->arch->sp, d->arch->fp, 0);
		pop(d, d->arch->fp);
		break;
	case 0x89:
	case 0x8b:
	case 0x8d:
		move_decode(d);
		break;
	case 0x81:
	case 0x83:
		immediate_arithmetic_decode(d);
		break;
	case 0x01 ... 0x33: /* arithmetic, where bit 1 gives the direction */
		if ((f->opcode & 7) == 1)
			rm_clobber(d);
		else if ((f->opcode & 7) == 3)
			instruction_clobber(d->out, slot_of(d, f->reg));
		break;
	case 0x40 ... 0x4f: /* i386's inc and dec */
	case 0x91 ... 0x97: /* xchg */
	case 0xb8 ... 0xbf:
		instruction_clobber(d->out, slot_of(d, f->opcode_register));
		break;
	case 0x87:
		instruction_clobber(d->out, slot_of(d, f->reg));
		/* fall through */
	case 0xc1:
	case 0xc7:
	case 0xd1:
	case 0xd3:
		rm_clobber(d);
		break;
	case 0x0f7e: /* movq from a vector register, where a stack pointer may have been kept */
		if (f->whole_word && is_64(d))
			rm_clobber(d);
		break;
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x0f40 ... 0x0f4f:
	case 0x0faf:
	case 0x0fb6 ... 0x0fb7:
	case 0x0fbe ... 0x0fbf:
		instruction_clobber(d->out, slot_of(d, f->reg));
		break;
	default:
		break;
	}
}

static void decode(const struct arch *arch, const struct span *code, uint64_t address,
		   struct instruction *out)
{
	struct decoder d = { .arch = arch, .code = code, .address = address, .out = out };

	instruction_reset(out);
	if (!x86_fields_read(code, address, is_64(&d), &d.fields))
		out->flow = FLOW_STOP;
	else if (!flow_decode(&d))
		data_decode(&d);
	out->size = d.fields.size;
}

/* Whether some instruction of @flow, without prefixes, ends at @address. */
static bool follows(const struct arch *arch, const struct span *code, uint64_t address,
		    enum flow flow)
{
	for (size_t size = 1; size <= 7 && span_contains(code, address - size, size); size++) {
		uint8_t opcode = code->data[address - size - code->address];
		struct instruction before;

		if (flow == FLOW_CALL && opcode != 0xe8 && opcode != 0xff)
			continue;
		decode(arch, code, address - size, &before);
		if (before.flow == flow && before.size == size && !before.conditional)
			return true;
	}
	return false;
}

/*
 * An entry pushes a register or subtracts from the stack pointer, at an address that the previous
 * instruction need not fall through to.
 */
static bool looks_like_entry(const struct arch *arch, const struct span *code, uint64_t address)
{
	struct x86_fields f;

	if (!x86_fields_read(code, address, arch->word_size == 8, &f))
		return false;
	if (f.opcode == 0x0f1e &&
	    !x86_fields_read(code, address + f.size, arch->word_size == 8, &f)) /* endbr */
		return false;

	bool saves = f.opcode >= 0x50 && f.opcode <= 0x57;
	bool allocates = (f.opcode == 0x81 || f.opcode == 0x83) && f.reg == 5 &&
			 f.rm == ENCODED_SP && !f.has_memory && f.whole_word;

	if (!(saves || allocates) || !span_contains(code, address - 1, 1))
		return false;

	/* The padding before an aligned function ends in one of the bytes below. */
	uint8_t before = code->data[address - 1 - code->address];

	return (address % 16 == 0 && (before == 0x00 || before == 0x90 || before == 0xcc)) ||
	       follows(arch, code, address, FLOW_RETURN) ||
	       follows(arch, code, address, FLOW_JUMP) ||
	       (arch->word_size == 8 && follows(arch, code, address, FLOW_CALL));
}

#define INSTRUCTION_SET(name)                                                                      \
	static void decode_##name(const struct span *code, uint64_t address,                       \
				  struct instruction *out)                                         \
	{                                                                                          \
		decode(&arch_##name, code, address, out);                                          \
	}                                                                                          \
	static bool follows_call_##name(const struct span *code, uint64_t address)                 \
	{                                                                                          \
		return follows(&arch_##name, code, address, FLOW_CALL);                            \
	}                                                                                          \
	static bool looks_like_entry_##name(const struct span *code, uint64_t address)             \
	{                                                                                          \
		return looks_like_entry(&arch_##name, code, address);                              \
	}                                                                                          \
	const struct instruction_set instructions_##name = {                                       \
		.decode = decode_##name,                                                           \
		.follows_call = follows_call_##name,                                               \
		.looks_like_entry = looks_like_entry_##name,                                       \
		.alignment = 1,                                                                    \
	}

INSTRUCTION_SET(x86_64);
INSTRUCTION_SET(i386);
