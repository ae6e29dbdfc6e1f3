/*
 * The instruction set of 32-bit Arm. Bit 0 of an address selects the ARM or the Thumb decoder.
 *
 * Two things set it apart from the others. Constants lie among the instructions, often right after
 * a call that does not return. And any instruction may be conditional, including those of an
 * epilogue.
 */
#include "unwind/code/arm_a32.h"
#include "unwind/code/arm_effects.h"
#include "unwind/code/arm_t32.h"

#define LITERAL_REACH 4096
#define MAX_PADDING 3
#define MAX_WIDE_RUN 64
#define MAX_IT_LENGTH 4
/* How many instructions a compiler may schedule between the first two steps of a prologue. */
#define MAX_PROLOGUE_GAP 6
#define MAX_SPLIT_ARGUMENTS_SIZE 16

static void decode(const struct span *code, uint64_t address, struct instruction *out)
{
	instruction_reset(out);
	if (address & THUMB_BIT)
		t32_decode(code, address, out);
	else
		a32_decode(code, address, out);
}

/*
 * Searches backwards for a halfword that cannot start a wide instruction, and so must end an
 * instruction. The halfwords between that one and @address form pairs.
 */
static bool thumb_starts_instruction(const struct span *code, uint64_t address)
{
	uint64_t run = 0;

	while (run < MAX_WIDE_RUN && thumb_is_wide(arm_halfword(code, address - 2 * (run + 1))))
		run++;
	return run % 2 == 0;
}

static bool starts_instruction(const struct span *code, uint64_t address)
{
	return address & THUMB_BIT ? thumb_starts_instruction(code, address) : address % 4 == 0;
}

static uint64_t previous(const struct span *code, uint64_t address)
{
	return address - (starts_instruction(code, address - 2) ? 2 : 4);
}

static bool follows_call(const struct span *code, uint64_t address)
{
	struct instruction before;

	for (unsigned int size = 4; size; size -= 2) {
		decode(code, address - size, &before);
		if (before.flow == FLOW_CALL && before.size == size)
			return true;
	}
	return false;
}

/* Returns the address of the constant that the instruction at @address refers to, or 0. */
static uint64_t literal_of(const uint8_t *bytes, uint64_t address, bool is_thumb)
{
	uint32_t first = bytes[0] | bytes[1] << 8, second = bytes[2] | bytes[3] << 8;
	uint32_t word = is_thumb ? first << 16 | second : second << 16 | first;
	uint64_t pc = is_thumb ? (address + 4) & ~UINT64_C(3) : address + 8, distance;

	if (is_thumb && (first >> 11 == 0x09 || first >> 11 == 0x14)) /* ldr, adr */
		return pc + 4 * (uint64_t)bits(first, 7, 0);
	if (bits(word, 19, 16) != ARM_PC || (is_thumb && !thumb_is_wide(first)))
		return 0;
	if (is_thumb ? (word & 0xfbff8000) == 0xf20f0000
		     : (word & 0x0fff0f00) == 0x028f0000) /* adr */
		return pc + (is_thumb * bits(word, 26, 26) << 11 |
			     is_thumb * bits(word, 14, 12) << 8 | bits(word, 7, 0));
	if (!is_thumb && (word & 0x0fff0f00) == 0x028f0f00) /* adr, by words */
		return pc + 4 * (uint64_t)bits(word, 7, 0);

	uint32_t form = word & (is_thumb ? 0xff700000 : 0x0f700000);

	if (form == (is_thumb ? 0xf8500000 : 0x05100000)) /* ldr */
		distance = bits(word, 11, 0);
	else if ((word & 0x0f300e00) == 0x0d100a00 || form == 0xe9500000) /* vldr; Thumb's ldrd */
		distance = 4 * (uint64_t)bits(word, 7, 0);
	else if (form == 0x01400000 && bits(word, 7, 4) == 0xd) /* ARM's ldrd */
		distance = bits(word, 11, 8) << 4 | bits(word, 3, 0);
	else
		return 0;
	return bits(word, 23, 23) ? pc + distance : pc - distance;
}

static unsigned int padding_size(const struct span *code, uint64_t address)
{
	uint32_t half = arm_halfword(code, address),
		 word = instruction_word(code, address & ~THUMB_BIT);

	if (!(address & THUMB_BIT))
		return word == 0xe320f000 || word == 0xe1a00000 ? 4 : 0;
	return half == 0xbf00 || half == 0x46c0 ? 2 : word == 0x8000f3af ? 4 : 0;
}

/*
 * Stripped files have no mapping symbols to mark constants, but every constant has a nearby
 * instruction that refers to it.
 */
static bool is_data(const struct span *code, uint64_t address)
{
	bool is_thumb = address & THUMB_BIT;

	for (int i = 0; i < MAX_PADDING; i++)
		address += padding_size(code, address);
	address &= ~THUMB_BIT;
	if (address % 4 || !span_contains(code, address, 4))
		return false;

	size_t offset = address - code->address;

	for (size_t at = offset > LITERAL_REACH ? offset - LITERAL_REACH : offset % 4;
	     at < offset + LITERAL_REACH && at + 4 <= code->size; at += is_thumb ? 2 : 4) {
		if (literal_of(code->data + at, code->address + at, is_thumb) == address &&
		    starts_instruction(code, (code->address + at) | is_thumb))
			return true;
	}
	return false;
}

/* The address of a case is `base` plus `scale` times its entry. */
struct switch_table {
	uint64_t address, base;
	unsigned int entry_size, scale;
};

/* Recognises the table jumps that gcc emits for Thumb. @address is just after the guard. */
static bool thumb_table_find(const struct span *code, uint64_t address, struct switch_table *table)
{
	struct span bytes = span_from(code, address & ~THUMB_BIT);
	uint32_t word = instruction_word(code, bytes.address);

	if ((word & 0xffe0ffff) == 0xf000e8df) { /* tbb, tbh */
		*table = (struct switch_table){ bytes.address + 4, address + 4,
						1 + bits(word, 20, 20), 2 };
		return true;
	}

	/*
	 * The other form is adr followed by `ldr rN, [table, index, lsl #2]`. It loads an offset,
	 * or an address if rN is the pc.
	 */
	uint64_t start = bytes.size >= 4 ? literal_of(bytes.data, bytes.address, true) : 0;
	uint32_t load =
		instruction_word(code, bytes.address + (thumb_is_wide(word & 0xffff) ? 4 : 2));
	bool is_adr = bits(word, 15, 11) == 0x14 || (word & 0xfbff) == 0xf20f;

	*table = (struct switch_table){ start, load >> 28 == ARM_PC ? 0 : start, 4, 1 };
	return start && is_adr && (load & 0x0ff0fff0) == 0x0020f850;
}

/* gcc keeps `cmp index, #last`, its guard and the jump together. */
static size_t switch_cases(const struct span *code, uint64_t address, uint64_t *cases, size_t room)
{
	uint32_t guard = instruction_word(code, address & ~THUMB_BIT), comparison;
	struct switch_table table = { address + 8, 0, 4, 1 };
	bool is_branches = false;

	if (address & THUMB_BIT) {
		bool is_wide = (guard & 0xd000fbc0) == 0x8000f200; /* bhi */

		if ((!is_wide && bits(guard, 15, 8) != 0xd8) ||
		    !thumb_table_find(code, address + (is_wide ? 4 : 2), &table))
			return 0;
		comparison = arm_halfword(code, address - 2);
		if (previous(code, address) == address - 2 ? comparison >> 11 != 5
							   : comparison >> 8 != 0x0f)
			return 0;
	} else {
		/*
		 * The guard is `addls` or `ldrls pc, [pc, index, lsl #2]`. The branch to the
		 * default follows it, and then the table.
		 */
		comparison = instruction_word(code, address - 4);
		is_branches = guard >> 4 == 0x908ff10;
		if ((!is_branches && guard >> 4 != 0x979ff10) ||
		    (comparison & 0xfff0ff00) != 0xe3500000)
			return 0;
	}

	struct cursor entries = cursor_at(code, table.address - code->address);
	size_t count = 0;

	for (; count < room && count <= bits(comparison, 7, 0); count++) {
		uint64_t entry = cursor_uint(&entries, table.entry_size);

		cases[count] = is_branches ? table.address + 4 * count
					   : (uint32_t)(table.base + table.scale * entry);
	}
	return entries.failed ? 0 : count;
}

/* Between `addeq sp, #8` and `popeq {pc}`, the size of the frame depends on the flags. */
static bool frame_is_conditional(const struct span *code, uint64_t address)
{
	bool moved = false;

	for (unsigned int count = 1; count <= MAX_IT_LENGTH; count++) {
		struct instruction before;

		address = previous(code, address);
		decode(code, address, &before);
		if (before.flow != FLOW_NEXT)
			break;
		moved |= instruction_writes(&before, ARM_SP);
		if (before.conditional_run)
			return moved && before.conditional_run >= count;
	}
	return false;
}

enum prologue_step {
	STEP_NONE,
	STEP_OTHER,   /* it moves the stack pointer, or leaves the straight run */
	STEP_PRELUDE, /* room for arguments that came in registers, or APCS's copy of sp */
	STEP_SAVES_LINK,
};

static enum prologue_step prologue_step(const struct instruction *instruction)
{
	bool saves_link = false, saves_others = false;
	const struct effect *last = NULL;

	for (size_t i = 0; i < instruction->effect_count; i++) {
		last = &instruction->effects[i];
		saves_link |= last->kind == EFFECT_STORE && last->slot == ARM_LR;
		saves_others |= last->kind == EFFECT_STORE && last->slot > 3;
	}
	if (instruction->flow != FLOW_NEXT)
		return instruction->conditional ? STEP_NONE : STEP_OTHER;
	if (!last || last->kind != EFFECT_SET || last->base != ARM_SP)
		return STEP_NONE;
	if (last->slot != ARM_SP)
		return last->slot == ARM_IP && !last->offset ? STEP_PRELUDE : STEP_NONE;
	if (last->offset >= 0 || instruction->conditional)
		return STEP_OTHER;
	if (saves_link)
		return STEP_SAVES_LINK;
	return !saves_others && last->offset >= -MAX_SPLIT_ARGUMENTS_SIZE ? STEP_PRELUDE
									  : STEP_OTHER;
}

/* Finds the nearest step of a prologue before or after the instruction at @address. */
static enum prologue_step step_beside(const struct span *code, uint64_t address, bool before)
{
	enum prologue_step step = STEP_NONE;
	struct instruction instruction;

	decode(code, address, &instruction);
	for (int i = 0; i < MAX_PROLOGUE_GAP && step == STEP_NONE; i++) {
		address = before ? previous(code, address) : address + instruction.size;
		decode(code, address, &instruction);
		step = prologue_step(&instruction);
		if (!before && step == STEP_PRELUDE)
			step = STEP_NONE;
	}
	return step;
}

/* An entry is the push of the link register, or the first prelude step before that push. */
static bool looks_like_entry(const struct span *code, uint64_t address)
{
	struct instruction instruction;

	decode(code, address, &instruction);

	enum prologue_step step = prologue_step(&instruction);

	return (step == STEP_SAVES_LINK ||
		(step == STEP_PRELUDE && step_beside(code, address, false) == STEP_SAVES_LINK)) &&
	       step_beside(code, address, true) != STEP_PRELUDE;
}

const struct instruction_set instructions_arm = {
	.decode = decode,
	.follows_call = follows_call,
	.looks_like_entry = looks_like_entry,
	.previous = previous,
	.is_data = is_data,
	.switch_cases = switch_cases,
	.frame_is_conditional = frame_is_conditional,
	.alignment = 2,
	.reports_all_writes = true,
};
