#include "daemon/sources/probes/arguments.h"

#include <ctype.h>
#include <elf.h>

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"

#define X86_SP_WORD 19
#define ARM64_SP_WORD 31
#define POWER_FIRST_ARGUMENT_WORD 3
#define MAX_ARGUMENTS 8

/* The start of x86-64's pt_regs, without the registers' prefixes and suffixes of width. */
static const char *const x86_words[] = {
	"15", "14", "13", "12", "bp", "b",  "11", "10",
	"9",  "8",  "a",  "c",	"d",  "si", "di", [X86_SP_WORD] = "sp",
};
/* rdi, rsi, rdx, rcx, r8 and r9 */
static const uint8_t x86_argument_words[] = { 14, 13, 12, 11, 9, 8 };

bool function_argument(uint16_t machine, unsigned int index, union probe_site *site)
{
	const size_t in_registers = ARRAY_SIZE(x86_argument_words);

	if (index >= MAX_ARGUMENTS)
		return false;
	*site = (union probe_site){ .kind = ARGUMENT_REGISTER, .size = -8, .word = index };
	if (machine == EM_PPC64)
		site->word += POWER_FIRST_ARGUMENT_WORD;
	else if (machine == EM_X86_64 && index < in_registers)
		site->word = x86_argument_words[index];
	else if (machine == EM_X86_64)
		*site = (union probe_site){ { ARGUMENT_MEMORY, -8, X86_SP_WORD,
					      .offset =
						      (int32_t)(8 * (1 + index - in_registers)) } };
	else if (machine == EM_386)
		*site = (union probe_site){ { ARGUMENT_MEMORY, -4, X86_SP_WORD,
					      .offset = (int32_t)(4 * (1 + index)) } };
	return true;
}

/* These return the register's word, or -1. */
static int x86_register(const char *name)
{
	if (*name++ != '%')
		return -1;
	name += *name == 'r' || *name == 'e';
	for (size_t word = 0; word < ARRAY_SIZE(x86_words); word++) {
		const char *rest = x86_words[word] ? text_after(name, x86_words[word]) : NULL;

		if (rest && (!*rest || (!rest[1] && strchr(isdigit(*name) ? "dwb" : "xl", *rest))))
			return (int)word;
	}
	return -1;
}

static int numbered_register(const char *name, const char *prefixes)
{
	uint64_t number;

	if (!strcmp(name, "sp"))
		return ARM64_SP_WORD;
	return parse_number(name + strspn(name, prefixes), 0, 31, &number) ? (int)number : -1;
}

static int register_word(uint16_t machine, const char *name)
{
	if (machine == EM_AARCH64)
		return isdigit((unsigned char)*name) ? -1 : numbered_register(name, "xw");
	return machine == EM_PPC64 ? numbered_register(name, "%r") : x86_register(name);
}

/* An empty text is 0. */
static bool offset_parse(const char *text, int32_t *offset)
{
	char *end;
	long long number = strtoll(text + strspn(text, " #"), &end, 0);

	*offset = (int32_t)number;
	return !*end && number == *offset;
}

/* An operand in memory is OFFSET(BASE), or on arm64 [BASE, OFFSET]. This changes @operand. */
static bool operand_parse(uint16_t machine, char *operand, union probe_site *site)
{
	const char *base = operand, *offset = "";
	size_t length = strlen(operand);
	char *bracket = strpbrk(operand, "([");

	site->kind = bracket ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
	if (bracket && operand[length - 1] != (*bracket == '(' ? ')' : ']'))
		return false;
	if (bracket) {
		char *rest = bracket + 1;

		offset = operand;
		operand[length - 1] = *bracket = '\0';
		base = machine == EM_AARCH64 ? strsep(&rest, ",") : rest;
		offset = machine == EM_AARCH64 && rest ? rest : offset;
	}

	int word = register_word(machine, base);

	if (word < 0 && !bracket) {
		site->kind = ARGUMENT_CONSTANT;
		offset = operand + (*operand == '$' || *operand == 'i');
		return *offset && offset_parse(offset, &site->offset);
	}
	site->word = word;
	return word >= 0 && offset_parse(offset, &site->offset);
}

bool marker_argument(uint16_t machine, const char *arguments, unsigned int index,
		     union probe_site *site)
{
	const char *at = strchr(arguments, '@');

	while (at && index--)
		at = strchr(at + 1, '@');
	if (!at)
		return false;

	/* An operand may have a space within it, so it ends at the last one before the next size.
	 */
	const char *start = memrchr(arguments, ' ', at - arguments), *next = strchr(at + 1, '@');
	const char *end = next ? memrchr(at, ' ', next - at) : at + strlen(at);
	char *size_end;
	long size = strtol(start ?: arguments, &size_end, 10);

	if (!end || size_end != at || labs(size) > 8 || __builtin_popcountl(labs(size)) != 1)
		return false;

	scoped_free char *operand = allocated(strndup(at + 1, end - at - 1));

	*site = (union probe_site){ .size = (int8_t)size };
	return operand_parse(machine, operand, site);
}
