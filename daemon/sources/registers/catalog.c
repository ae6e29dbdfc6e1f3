#include "daemon/sources/registers/catalog.h"

#include <ctype.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"

#define SEPARATORS ", \t\r\n"

/* One register, or a run of them whose names end in consecutive numbers. */
struct family {
	const char *name;
	uint8_t index, index32; /* of the first */
	uint8_t size;
	uint8_t kind;
	uint8_t first, count; /* a count of 0: the name has no number */
	bool is_alias;	      /* a second name of a register, which groups leave out */
	bool descends;	      /* pt_regs holds the run in reverse order */
};

/* A register of both modes, by its 64-bit name, its 32-bit one and perf's. */
#define X86(name, word)                                                                            \
	{ "r" name, word, word, .size = 8 },                                                       \
		{ "e" name, word, word, .size = 4, .is_alias = true },                             \
	{                                                                                          \
		name, word, word, .size = 8, .is_alias = true                                      \
	}

static const struct family x86_64[] = {
	X86("ax", 10),
	X86("bx", 5),
	X86("cx", 11),
	X86("dx", 12),
	X86("si", 13),
	X86("di", 14),
	X86("bp", 4),
	X86("sp", 19),
	{ "r", 9, NO_WORD, .size = 8, .first = 8, .count = 4, .descends = true },
	{ "r", 3, NO_WORD, .size = 8, .first = 12, .count = 4, .descends = true },
	{ "ip", 16, 16, .size = 8 },
	{ "rip", 16, 16, .size = 8, .is_alias = true },
	{ "eip", 16, 16, .size = 4, .is_alias = true },
	{ "flags", 18, 18, .size = 8 },
	{ "rflags", 18, 18, .size = 8, .is_alias = true },
	{ "eflags", 18, 18, .size = 4, .is_alias = true },
	{ "xmm", 0, 0, .size = 16, REGISTER_VECTOR, .count = 32 },
	{ "ymm", 0, 0, .size = 32, REGISTER_VECTOR, .count = 32 },
	{ "zmm", 0, 0, .size = 64, REGISTER_VECTOR, .count = 32 },
	{ "k", 0, 0, .size = 8, REGISTER_MASK, .count = 8 },
	{ 0 },
};

static const struct family arm64[] = {
	{ "x", 0, NO_WORD, .size = 8, .count = 31 },
	{ "sp", 31, 13, .size = 8 },
	{ "pc", 32, 32, .size = 8 },
	{ "pstate", 33, 33, .size = 8 },
	{ "lr", 30, 14, .size = 8, .is_alias = true },
	{ "r", NO_WORD, 0, .size = 4, .count = 15 },
	{ "r", NO_WORD, 32, .size = 4, .first = 15, .count = 1 },
	{ "vg", 0, NO_WORD, .size = 8, REGISTER_VG },
	{ 0 },
};

#define POWER(name, word, ...)                                                                     \
	{                                                                                          \
		name, word, word, .size = 8, __VA_ARGS__                                           \
	}

static const struct family ppc64le[] = {
	POWER("r", 0, .count = 32),
	POWER("nip", 32),
	POWER("msr", 33),
	POWER("orig_r3", 34),
	POWER("ctr", 35),
	POWER("link", 36),
	POWER("lr", 36, .is_alias = true),
	POWER("xer", 37),
	POWER("ccr", 38),
	POWER("softe", 39),
	POWER("trap", 40),
	POWER("dar", 41, REGISTER_FAULT_WORD),
	POWER("dsisr", 42, REGISTER_FAULT_WORD),
	POWER("result", 43),
	{ 0 },
};

static const struct family *const catalogs[ABI_COUNT] = {
	[ABI_X86_64] = x86_64,
	[ABI_ARM64] = arm64,
	[ABI_PPC64LE] = ppc64le,
};

#define for_each_family(family, machine)                                                           \
	for (const struct family *family = catalogs[(machine)->abi]; family->name; family++)

static unsigned int family_size(const struct family *family)
{
	return family->count ?: 1;
}

/* How many of the family, from its first on, the machine has. */
static unsigned int family_present(const struct family *family,
				   const struct register_machine *machine)
{
	bool has_avx512 = machine->vector_size == 64;

	switch (family->kind) {
	case REGISTER_VG:
		return machine->has_vg;
	case REGISTER_VECTOR:
		return family->size > machine->vector_size ? 0 : has_avx512 ? 32 : 16;
	case REGISTER_MASK:
		return has_avx512 ? family->count : 0;
	default:
		return family_size(family);
	}
}

static struct named_register family_member(const struct family *family, unsigned int position)
{
	int step = family->descends ? -(int)position : (int)position;
	struct named_register member = {
		.kind = family->kind,
		.size = family->size,
		.index = family->index == NO_WORD ? NO_WORD : family->index + step,
		.index32 = family->index32 == NO_WORD ? NO_WORD : family->index32 + step,
	};

	/* i386 code has eight vector registers. */
	if (family->kind == REGISTER_VECTOR && position >= 8)
		member.index32 = NO_WORD;
	if (family->count)
		snprintf(member.name, sizeof(member.name), "%s%u", family->name,
			 (uint8_t)(family->first + position));
	else
		snprintf(member.name, sizeof(member.name), "%s", family->name);
	return member;
}

bool register_name_exists(const char *name)
{
	for (unsigned int abi = 0; abi < ABI_COUNT; abi++) {
		for (const struct family *family = catalogs[abi]; family && family->name;
		     family++) {
			for (unsigned int i = 0; i < family_size(family); i++) {
				struct named_register member = family_member(family, i);

				if (!strcmp(member.name, name))
					return true;
			}
		}
	}
	return false;
}

char *register_names(const struct register_machine *machine, unsigned int kinds, bool aliases)
{
	char *names = NULL;

	for_each_family(family, machine)
	{
		unsigned int count = family_present(family, machine);

		if (!count || !(kinds >> family->kind & 1) || family->is_alias != aliases)
			continue;

		struct named_register first = family_member(family, 0);
		unsigned int last = family->first + count - 1;

		/* A run that pt_regs splits in two reads better as one. */
		if (family[1].name && !strcmp(family[1].name, family->name))
			last += (++family)->count;

		text_append(&names, ", ", "%s", first.name);
		if (family->count)
			text_append(&names, "-", "%u", last);
	}
	return names;
}

static void list_add(struct register_list *list, struct named_register added)
{
	array_for_each(known, list) {
		if (!strcmp(known->name, added.name))
			return;
	}
	array_append(list, added);
}

static int refuse(const char *word, const char *fault, const struct register_machine *machine)
{
	scoped_free char *names = register_names(machine, ~0u, false);

	return error_set(EINVAL, "--regs: \"%s\" %s; give some of %s, or gpr or all", word, fault,
			 names);
}

static int name_add(struct register_list *list, const char *name,
		    const struct register_machine *machine)
{
	static const char *const lacking[] = {
		[REGISTER_VG] = "needs SVE, which this CPU lacks",
		[REGISTER_VECTOR] = "needs AVX-512, which this CPU lacks",
		[REGISTER_MASK] = "needs AVX-512, which this CPU lacks",
	};

	for_each_family(family, machine)
	{
		for (unsigned int i = 0; i < family_size(family); i++) {
			struct named_register member = family_member(family, i);

			if (strcmp(member.name, name) != 0)
				continue;
			if (i >= family_present(family, machine))
				return refuse(name,
					      member.size == 32 && i < 16
						      ? "needs AVX, which this CPU lacks"
						      : lacking[family->kind],
					      machine);
			list_add(list, member);
			return 0;
		}
	}
	return refuse(name, "is not a register of this machine", machine);
}

/* Adds a range such as "zmm0-31" or "zmm0-zmm31". */
static int range_add(struct register_list *list, const char *word, const char *dash,
		     const struct register_machine *machine)
{
	size_t stem = strcspn(word, "0123456789-");
	scoped_free char *from = allocated(strndup(word + stem, dash - word - stem));
	const char *to = dash + 1 + (strncmp(dash + 1, word, stem) ? 0 : stem);
	uint64_t first, last;
	int r = 0;

	if (!parse_number(from, 0, UINT8_MAX, &first) || !parse_number(to, first, UINT8_MAX, &last))
		return refuse(word, "is not a range from a lower number to a higher one", machine);
	for (unsigned int number = first; number <= last && !r; number++) {
		scoped_free char *name = string_format("%.*s%u", (int)stem, word, number);

		r = name_add(list, name, machine);
	}
	return r;
}

/* Adds `gpr`, `all`, or all registers with one stem. Returns false for any other @word. */
static bool group_add(struct register_list *list, const char *word,
		      const struct register_machine *machine)
{
	bool found = false;

	for_each_family(family, machine)
	{
		bool is_word = family->kind == REGISTER_WORD || family->kind == REGISTER_FAULT_WORD;
		bool belongs = !strcmp(word, "all") || (!strcmp(word, "gpr") && is_word) ||
			       (family->count && !strcmp(word, family->name));

		for (unsigned int i = 0;
		     belongs && !family->is_alias && i < family_present(family, machine); i++) {
			list_add(list, family_member(family, i));
			found = true;
		}
	}
	return found;
}

int register_list_parse(struct register_list *list, const char *text,
			const struct register_machine *machine)
{
	scoped_free char *copy = allocated(strdup(text));
	char *rest = copy, *word;
	int r = 0;

	if (!text[strspn(text, SEPARATORS)])
		return refuse(text, "names no register", machine);
	for (char *letter = copy; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	while (!r && (word = strtok_r(rest, SEPARATORS, &rest))) {
		const char *dash = strchr(word, '-');

		if (dash)
			r = range_add(list, word, dash, machine);
		else if (!group_add(list, word, machine))
			r = name_add(list, word, machine);
	}
	return r;
}
