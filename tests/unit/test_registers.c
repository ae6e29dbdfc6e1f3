/* Both XSAVE formats and every architecture's register names, which no single machine has. */
#include <string.h>

#include "daemon/sources/registers/snapshot.h"
#include "tests/support/unit.h"

#define STANDARD_HEADER 512
#define ALL_COMPONENTS 0xe7

/* As CPUID reports it on Skylake-SP, with MPX's two components between the others. */
static const struct xsave_layout skylake = {
	.enabled = 0xff,
	.components = { [2] = { 576, 256 },
			[3] = { 960, 64 },
			[4] = { 1024, 64 },
			[5] = { 1088, 64 },
			[6] = { 1152, 512 },
			[7] = { 1664, 1024 } },
};

static const struct format {
	uint64_t compacted; /* XCOMP_BV */
	size_t ymm, masks, zmm, high, end;
} formats[] = {
	{ 0, 576, 1088, 1152, 1664, 2688 },
	{ UINT64_C(1) << 63 | 0xe7, 576, 832, 896, 1408, 2432 },
	{ UINT64_C(1) << 63 | 0x2ff, 576, 960, 1024, 1536, 2560 },
};

static const struct vector_shape everything = { 64, 32, true };

/* Where byte @at of ZMM @number is, and in which component. */
static size_t place(const struct format *format, size_t number, size_t at, int *component)
{
	*component = number >= 16 ? 7 : at < 16 ? 1 : at < 32 ? 2 : 6;
	return number >= 16 ? format->high + 64 * (number - 16) + at
	       : at < 16    ? 160 + 16 * number + at
	       : at < 32    ? format->ymm + 16 * number + at - 16
			    : format->zmm + 32 * number + at - 32;
}

static void area_fill(uint8_t *area, const struct format *format, uint64_t in_use)
{
	uint64_t seed = in_use;

	for (size_t i = 0; i < MAX_XSAVE_SIZE; i++)
		area[i] = random_next(&seed) | 1;
	memcpy(area + STANDARD_HEADER, (uint64_t[]){ in_use, format->compacted }, 16);
}

static void test_any_components_may_be_in_their_initial_state(UNUSED_STATE)
{
	uint8_t area[MAX_XSAVE_SIZE], values[33][64];
	int component;

	for_each_case(format, formats)
	{
		for (uint64_t in_use = 0; in_use <= ALL_COMPONENTS; in_use++) {
			area_fill(area, format, in_use & ALL_COMPONENTS);
			assert_true(xsave_extract(&skylake, &(struct span){ area, format->end, 0 },
						  everything, (uint8_t *)values));
			for (size_t i = 0; i < (size_t)32 * 64; i++) {
				size_t from = place(format, i / 64, i % 64, &component);

				check_number(formats, format, values[i / 64][i % 64],
					     in_use >> component & 1 ? area[from] : 0);
			}
			check_number(formats, format, values[32][63],
				     in_use >> 5 & 1 ? area[format->masks + 63] : 0);
		}
	}
}

static void test_the_prefix_holds_what_is_asked_for_and_less_is_refused(UNUSED_STATE)
{
	uint8_t area[MAX_XSAVE_SIZE], values[33 * 64];

	for_each_case(format, formats)
	{
		area_fill(area, format, ALL_COMPONENTS);
		for (int i = 0; i < 3 * 33 * 2; i++) {
			struct vector_shape shape = { 16 << i % 3, i / 3 % 33, i / (3 * 33) };
			struct span prefix = { area, xsave_prefix_size(&skylake, shape), 0 };

			assert_true(xsave_extract(&skylake, &prefix, shape, values));
		}
		for (size_t size = 0; size < format->end; size += 31)
			assert_false(xsave_extract(&skylake, &(struct span){ area, size, 0 },
						   everything, values));
	}
}

static void test_without_xsave_there_is_no_header(UNUSED_STATE)
{
	const struct xsave_layout none = { 0 };
	uint8_t area[512] = { [160 + 15 * 16] = 7 }, values[16][16];

	assert_int_equal(xsave_vector_size(&none), 16);
	assert_true(xsave_extract(&none, &(struct span){ area, sizeof(area), 0 },
				  (struct vector_shape){ 16, 16, false }, (uint8_t *)values));
	assert_int_equal(values[15][0], 7);
}

static void test_lists(UNUSED_STATE)
{
	static const struct {
		struct register_machine machine;
		const char *text;
		size_t count; /* 0 if it is refused */
		const char *last;
	} cases[] = {
		{ { ABI_X86_64, 64, false }, "all", 18 + 3 * 32 + 8, "k7" },
		{ { ABI_X86_64, 32, false }, "ALL", 18 + 2 * 16, "ymm15" },
		{ { ABI_X86_64, 32, false }, "ymm", 16, "ymm15" },
		{ { ABI_X86_64, 64, false }, "Zmm30-ZMM31,\r\nzmm30 r10-13", 6, "r13" },
		{ { ABI_X86_64, 32, false }, "zmm", 0, NULL },
		{ { ABI_X86_64, 32, false }, "xmm16", 0, NULL },
		{ { ABI_X86_64, 32, false }, "k0", 0, NULL },
		{ { ABI_X86_64, 16, false }, "ymm0", 0, NULL },
		{ { ABI_X86_64, 64, false }, "-", 0, NULL },
		{ { ABI_X86_64, 64, false }, "zmm-3", 0, NULL },
		{ { ABI_X86_64, 64, false }, "zmm0-", 0, NULL },
		{ { ABI_X86_64, 64, false }, "zmm0-ymm3", 0, NULL },
		{ { ABI_X86_64, 64, false }, "zmm0-99999999999999999999", 0, NULL },
		{ { ABI_ARM64, 0, true }, "gpr", 34 + 16, "r15" },
		{ { ABI_ARM64, 0, true }, "x0-30,VG", 32, "vg" },
		{ { ABI_ARM64, 0, false }, "all", 34 + 16, "r15" },
		{ { ABI_ARM64, 0, false }, "vg", 0, NULL },
		{ { ABI_ARM64, 0, true }, "x31", 0, NULL },
		{ { ABI_PPC64LE, 0, false }, "gpr", 44, "result" },
		{ { ABI_PPC64LE, 0, false }, "Orig_R3", 1, "orig_r3" },
	};

	for_each_case(item, cases)
	{
		scoped_free struct register_list list = { 0 };
		int r = register_list_parse(&list, item->text, &item->machine);

		check_number(cases, item, r < 0 ? 0 : list.count, item->count);
		if (item->count)
			check_text(cases, item, list.items[list.count - 1].name, item->last);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_components_may_be_in_their_initial_state),
		cmocka_unit_test(test_the_prefix_holds_what_is_asked_for_and_less_is_refused),
		cmocka_unit_test(test_without_xsave_there_is_no_header),
		cmocka_unit_test(test_lists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
