/*
 * LLVM gives each instruction's size and text. Its C interface prints a branch's target as an
 * offset, whose base differs between instruction sets, so the target comes from the unwinder's
 * decoder instead.
 */
#include "daemon/symbols/disassembler.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/symbols/disassembly.h"
#include "daemon/symbols/llvm.h"

#define MNEMONIC_WIDTH 7
#define MAX_SWITCH_CASES 4096

struct sweep {
	struct code_query query;
	const struct arch *arch;
	struct span code;
	uint8_t *flags;
	void *context, *thumb_context;
	bool is_uncertain;
};

static uint8_t flags_at(const struct sweep *sweep, uint64_t address)
{
	return span_contains(&sweep->code, address, 1) ? sweep->flags[address - sweep->code.address]
						       : 0;
}

static void flags_add(struct sweep *sweep, uint64_t address, size_t size, uint8_t flags)
{
	for (size_t i = 0; i < size && span_contains(&sweep->code, address + i, 1); i++)
		sweep->flags[address + i - sweep->code.address] |= flags;
}

static bool is_x86(const struct sweep *sweep)
{
	return sweep->query.machine == EM_X86_64 || sweep->query.machine == EM_386;
}

/* Returns how many of the @size bytes at @address come before an instruction's known start. */
static size_t size_before_start(const struct sweep *sweep, uint64_t address, size_t size)
{
	size_t alignment = sweep->arch->instructions->alignment, length = alignment;

	while (length < size && !(flags_at(sweep, address + length) & BYTE_STARTS_INSTRUCTION))
		length += alignment;
	return MIN(length, size);
}

static void bytes_describe(struct code_item *item, struct span code, enum code_item_kind kind)
{
	struct cursor c = cursor_at(&code, 0);
	int length = snprintf(item->text, sizeof(item->text), "%-*s", MNEMONIC_WIDTH,
			      kind == ITEM_DATA && item->size == 4 ? ".word" : ".byte");

	item->kind = kind;
	if (kind == ITEM_DATA && item->size == 4) {
		snprintf(item->text + length, sizeof(item->text) - length, " 0x%08" PRIx64,
			 cursor_uint(&c, 4));
		return;
	}
	for (size_t i = 0; i < item->size; i++)
		length += snprintf(item->text + length, sizeof(item->text) - length, "%s 0x%02x",
				   i ? "," : "", code.data[i]);
}

/* LLVM puts a tab before and after each prefix and mnemonic, and may add a comment. */
static void text_tidy(struct code_item *item, char *text)
{
	size_t length = 0;

	for (char *word; length < sizeof(item->text) && (word = strtok_r(text, "\t\n", &text));) {
		word = text_trim(word);
		if (!*word)
			continue;
		length += snprintf(item->text + length, sizeof(item->text) - length, "%-*s ",
				   length ? 0 : MNEMONIC_WIDTH, word);
	}
	text_trim(item->text);
}

/* LLVM yields some of x86's prefixes, such as `lock`, as instructions of their own. */
static bool has_only_prefixes(const uint8_t *bytes, size_t size)
{
	while (size && *bytes && strchr("\xf0\xf2\xf3\x26\x2e\x36\x3e\x64\x65\x66\x67", *bytes)) {
		bytes++;
		size--;
	}
	return !size;
}

static size_t text_decode(const struct sweep *sweep, struct span code, struct code_item *item)
{
	bool is_thumb = flags_at(sweep, code.address) & BYTE_IS_THUMB;
	char text[2 * LLVM_TEXT_SIZE];
	size_t size = llvm_decode(is_thumb ? sweep->thumb_context : sweep->context, code, text);

	if (!size)
		return 0;
	if (is_x86(sweep) && size < code.size && has_only_prefixes(code.data, size) &&
	    !(flags_at(sweep, code.address + size) & BYTE_STARTS_INSTRUCTION))
		size += llvm_decode(sweep->context, span_from(&code, code.address + size),
				    text + strlen(text));
	text_tidy(item, text);
	return size;
}

/*
 * A direct branch has its target as the last operand, in every instruction set. Returns that
 * operand, or NULL if it is no number, as in "bx pc".
 */
static char *target_operand(struct code_item *item)
{
	char *space = strrchr(item->text, ' ');

	return space && space[1] && strchr("0123456789-#.", space[1]) ? space + 1 : NULL;
}

/* Returns whether @item is a direct branch, and if so moves its target out of its text. */
static bool target_take(const struct sweep *sweep, const struct instruction *decoded,
			struct code_item *item)
{
	char *operand = target_operand(item);
	bool is_call = decoded->flow == FLOW_CALL;

	if (!operand)
		return false;
	/* The unwinder takes neither for a branch if it leads to the next instruction. */
	if (is_x86(sweep) && (strstr(item->text, "call") || strstr(item->text, "xbegin")) &&
	    !strpbrk(item->text, "*[")) {
		is_call = strstr(item->text, "call");
		item->target = arch_word(sweep->arch,
					 item->address + item->size + strtoull(operand, NULL, 0));
	} else if (decoded->size == item->size && decoded->target &&
		   (is_call || decoded->flow == FLOW_JUMP)) {
		item->target = decoded->target & ~(uint64_t)sweep->arch->mode_bits;
	} else {
		return false;
	}
	item->kind = is_call ? ITEM_CALL : ITEM_JUMP;
	*operand = '\0';
	return true;
}

/* LLVM's "bf 4*cr7+eq, TARGET" is "bne cr7, TARGET" to compilers (Power ISA, appendix C.2). */
static void power_branch_rename(struct code_item *item)
{
	static const char *const bits[][3] = { { "lt", "blt", "bge" },
					       { "gt", "bgt", "ble" },
					       { "eq", "beq", "bne" },
					       { "un", "bso", "bns" } };
	char name[16], condition[16], field[8] = "", rest[32] = "";
	char choice[3];

	/* A conditional return has no such short form. 12 and 4 mean "if true" and "if false". */
	if (sscanf(item->text, "bclr %2[124], %15[^,]", choice, condition) == 2 &&
	    (!strcmp(choice, "12") || !strcmp(choice, "4")))
		snprintf(item->text, sizeof(item->text), "b%clr %s", choice[1] ? 't' : 'f',
			 condition);
	if (sscanf(item->text, "%15s %15[^,]%31[^\n]", name, condition, rest) < 2 ||
	    name[0] != 'b' || !strchr("tf", name[1] ?: ' '))
		return;
	sscanf(condition, "4*%3s", field);
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		if (!text_ends_with(condition, bits[i][0]))
			continue;

		scoped_free char *mnemonic =
			string_format("%s%s", bits[i][1 + (name[1] == 'f')], name + 2);

		snprintf(item->text, sizeof(item->text), "%-*s %s%s", MNEMONIC_WIDTH, mnemonic,
			 field, *field ? rest : rest + strspn(rest, ", "));
	}
}

/* Finds the offset in x86-64's "0x10(%rip)" or "[rip + 0x10]". */
static bool rip_offset_find(const char *text, int64_t *offset)
{
	const char *intel = strstr(text, "[rip"), *start = strstr(text, "(%rip)");

	if (intel) {
		*offset = intel[4] == ' ' ? strtoll(intel + 7, NULL, 0) : 0;
		*offset *= intel[4] == ' ' && intel[5] == '-' ? -1 : 1;
		return true;
	}
	while (start && start > text && !strchr(" *:", start[-1]))
		start--;
	*offset = start ? strtoll(start, NULL, 0) : 0;
	return start;
}

/* Marks the constant that Arm's "ldr r0, [pc, #0x10]" loads, and the table of a Thumb switch. */
static void arm_data_mark(struct sweep *sweep, const struct code_item *item, bool is_thumb)
{
	const char *operand = strstr(item->text, "[pc");
	uint64_t pc = is_thumb ? (item->address + 4) & ~UINT64_C(3) : item->address + 8;

	if (!operand)
		return;
	if (text_starts_with(item->text, "tb")) {
		size_t width = item->text[2] == 'h' ? 2 : 1;
		uint64_t table = item->address + 4, end = table + width * MAX_SWITCH_CASES;
		struct cursor c = cursor_at(&sweep->code, table - sweep->code.address);

		/* The table ends where its first case starts. */
		for (uint64_t at = table; at < end && cursor_left(&c); at += width) {
			uint64_t target = table + 2 * cursor_uint(&c, width);

			end = target > at ? MIN(end, target) : end;
			flags_add(sweep, at, width, BYTE_IS_DATA);
		}
	} else if (strstr(item->text, "ldr") &&
		   (operand[3] == ']' || text_after(operand, "[pc, #"))) {
		bool is_double = strstr(item->text, "ldrd") || strstr(item->text, " d");

		flags_add(sweep, pc + (operand[3] == ']' ? 0 : strtoll(operand + 6, NULL, 0)),
			  is_double ? 8 : 4, BYTE_IS_DATA);
	}
}

static void instruction_take(struct sweep *sweep, struct span code, struct code_item *item)
{
	bool is_thumb = flags_at(sweep, code.address) & BYTE_IS_THUMB;
	size_t alignment = sweep->arch->instructions->alignment;
	size_t size = text_decode(sweep, code, item);
	struct instruction decoded;
	int64_t offset;

	sweep->arch->instructions->decode(&sweep->code, code.address | is_thumb, &decoded);

	/* A caller's frame has the address of the last byte of its call. */
	size_t checked = size && decoded.flow == FLOW_CALL ? size - alignment : size;

	if (!size || size_before_start(sweep, code.address, checked) < checked) {
		size = size ?: MIN(MAX(decoded.size, alignment), code.size);
		item->size = size_before_start(sweep, code.address, size);
		bytes_describe(item, code, ITEM_UNKNOWN);
		sweep->is_uncertain |= is_x86(sweep) || is_thumb;
		return;
	}
	item->size = size;
	if (sweep->query.machine == EM_PPC64)
		power_branch_rename(item);
	if (target_take(sweep, &decoded, item)) {
		if (!sweep->is_uncertain)
			flags_add(sweep, item->target, 1, BYTE_STARTS_INSTRUCTION);
	} else if (is_x86(sweep) && rip_offset_find(item->text, &offset)) {
		item->kind = ITEM_REFERENCE;
		item->target = code.address + size + offset;
	} else if (sweep->query.finds_data) {
		arm_data_mark(sweep, item, is_thumb);
	}
}

static void item_take(struct sweep *sweep, struct code_item *item)
{
	struct span code = span_from(&sweep->code, item->address);
	uint8_t flags = flags_at(sweep, item->address);
	bool is_data = (flags & BYTE_IS_DATA) && !(flags & BYTE_STARTS_INSTRUCTION);
	size_t limit = is_data ? 4 - item->address % 4 : 16, size = 1;

	/* No item reaches from code into data, or from data into code. */
	while (size < MIN(limit, code.size) &&
	       !((flags_at(sweep, item->address + size) ^ flags) & BYTE_IS_DATA))
		size++;
	code.size = size;
	if (flags & (BYTE_STARTS_INSTRUCTION | BYTE_IS_DATA))
		sweep->is_uncertain = false;
	item->is_uncertain = sweep->is_uncertain;
	if (is_data) {
		item->size = size;
		bytes_describe(item, code, ITEM_DATA);
	} else {
		instruction_take(sweep, code, item);
	}
}

static enum code_set set_of(uint16_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return SET_X86_64;
	case EM_386:
		return SET_I386;
	case EM_AARCH64:
		return SET_ARM64;
	case EM_ARM:
		return SET_ARM;
	default:
		return SET_PPC64LE;
	}
}

void disassembler_run(const struct bytes *question, struct bytes *answer)
{
	struct sweep sweep = { 0 };
	const struct code_query *query = memcpy(&sweep.query, question->items, sizeof(sweep.query));

	sweep.arch = arch_for_elf(query->machine, query->word_size);
	sweep.code = (struct span){ question->items + sizeof(*query), query->size, query->address };
	sweep.flags = question->items + sizeof(*query) + query->size;
	sweep.context = llvm_open(set_of(query->machine), query->uses_intel_syntax);
	if (!sweep.context)
		return;
	if (query->machine == EM_ARM)
		sweep.thumb_context = llvm_open(SET_THUMB, false);
	for (size_t at = 0; at < query->size;) {
		struct code_item item = { .address = query->address + at };

		item_take(&sweep, &item);
		bytes_append(answer, &item, sizeof(item));
		at += item.size;
	}
	llvm_close(sweep.context);
	llvm_close(sweep.thumb_context);
}
