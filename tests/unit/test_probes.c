/* Where the arguments of probes are, and the names that are suggested for a mistyped one. */
#include <elf.h>

#include "daemon/base/nearest.h"
#include "daemon/sources/probes/arguments.h"
#include "tests/support/unit.h"

/* The operands are spelt as gcc's assembly has them. The words are those of each pt_regs. */
static void each_form_of_operand_is_found(void **state)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
	static const struct {
		uint16_t machine;
		const char *arguments;
		unsigned int index;
		union probe_site site;
	} cases[] = {
		{ EM_X86_64, "8@%rdi", 0, { { ARGUMENT_REGISTER, 8, 14, 0, 0 } } },
		{ EM_X86_64, "8@%rbp -4@%r13d", 1, { { ARGUMENT_REGISTER, -4, 2, 0, 0 } } },
		{ EM_X86_64, "1@%dl 1@%dil", 0, { { ARGUMENT_REGISTER, 1, 12, 0, 0 } } },
		{ EM_X86_64, "1@%dl 1@%dil", 1, { { ARGUMENT_REGISTER, 1, 14, 0, 0 } } },
		{ EM_X86_64, "8@%rbx 8@%rbp", 0, { { ARGUMENT_REGISTER, 8, 5, 0, 0 } } },
		{ EM_X86_64, "-4@-20(%rbp)", 0, { { ARGUMENT_MEMORY, -4, 4, 0, -20 } } },
		{ EM_X86_64, "8@(%rsp)", 0, { { ARGUMENT_MEMORY, 8, 19, 0, 0 } } },
		{ EM_X86_64, "-4@$-1", 0, { { ARGUMENT_CONSTANT, -4, 0, 0, -1 } } },
		{ EM_386, "4@8(%esp)", 0, { { ARGUMENT_MEMORY, 4, 19, 0, 8 } } },
		{ EM_AARCH64, "8@[sp, 16] -4@w19", 0, { { ARGUMENT_MEMORY, 8, 31, 0, 16 } } },
		{ EM_AARCH64, "8@[sp, 16] -4@w19", 1, { { ARGUMENT_REGISTER, -4, 19, 0, 0 } } },
		{ EM_AARCH64, "8@[x0]", 0, { { ARGUMENT_MEMORY, 8, 0, 0, 0 } } },
		{ EM_AARCH64, "-4@7", 0, { { ARGUMENT_CONSTANT, -4, 0, 0, 7 } } },
		{ EM_PPC64, "8@31", 0, { { ARGUMENT_REGISTER, 8, 31, 0, 0 } } },
		{ EM_PPC64, "-4@44(1)", 0, { { ARGUMENT_MEMORY, -4, 1, 0, 44 } } },
		{ EM_PPC64, "-4@i7", 0, { { ARGUMENT_CONSTANT, -4, 0, 0, 7 } } },
	};
	union probe_site site;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(marker_argument(cases[i].machine, cases[i].arguments, cases[i].index,
					    &site));
		assert_int_equal(site.cookie, cases[i].site.cookie);
	}
}

static void other_operands_are_refused(void **state)
{
	static const char *const texts[] = { "",
					     "8@",
					     "8f@%xmm0",
					     "8@total(%rip)",
					     "1@%ah",
					     "3@%rax",
					     "8@(%rax,%rbx,8)",
					     "8@$5000000000",
					     "8@(",
					     "@%rax",
					     "8@%",
					     "16@%rax" };
	union probe_site site;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(marker_argument(EM_X86_64, texts[i], 0, &site));
	assert_false(marker_argument(EM_X86_64, "8@%rax", 1, &site));
}

static void any_list_gives_a_register_that_exists(void **state)
{
	static const char alphabet[] = "8@@ -%$()[],rexwispd0139";
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_PPC64 };
	unsigned short seed[3] = { 1, 2, 3 };
	union probe_site site;

	(void)state;
	for (int round = 0; round < 200000; round++) {
		scoped_free char *text = string_format("8@%*s", round % 7, "");

		for (char *at = text + round % 2 * 2; *at; at++)
			*at = alphabet[nrand48(seed) % (sizeof(alphabet) - 1)];
		if (marker_argument(machines[round % 3], text, round % 5 == 0, &site))
			assert_in_range(site.word, 0, 31);
	}
}

static void the_nearest_names_come_first(void **state)
{
	static const char *const names[] = { "free",   "calloc",  "realloc",	   "malloc",
					     "malloc", "mallopt", "__libc_malloc", "getaddrinfo" };
	scoped(nearest_deinit) struct nearest nearest = { .wanted = "Maloc" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		nearest_offer(&nearest, names[i]);

	scoped_free char *list = nearest_list(&nearest);

	assert_string_equal(list, "malloc, calloc, realloc or mallopt");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_of_operand_is_found),
		cmocka_unit_test(other_operands_are_refused),
		cmocka_unit_test(any_list_gives_a_register_that_exists),
		cmocka_unit_test(the_nearest_names_come_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
