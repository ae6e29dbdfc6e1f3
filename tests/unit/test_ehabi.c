/* Every opcode of EHABI, every form of entry, and tables that are corrupt. */
#include "tests/support/row_text.h"
#include "tests/support/unit.h"
#include "unwind/module.h"
#include "unwind/tables/ehabi/program.h"

enum {
	FUNCTION = 0x1000,
	INDEX = 0x4000,
	EXTAB = 0x3000,
};

#define CANTUNWIND 1
#define PERSONALITY 0x100 /* any offset */
#define PREL31(from, to) (((to) - (from)) & 0x7fffffff)
#define TO_EXTAB PREL31(INDEX + 4, EXTAB)
#define WORDS(...)                                                                                 \
	((struct span){ (const uint8_t *)(const uint32_t[]){ __VA_ARGS__ },                        \
			sizeof((const uint32_t[]){ __VA_ARGS__ }), 0 })

struct program_case {
	struct span opcodes;
	const char *row;
};

static char *entry_text(enum unwind_status status, const struct ehabi_entry *entry)
{
	struct row row;

	if (status == UNWIND_OK)
		status = ehabi_row(entry, &row);
	if (status != UNWIND_OK)
		return string_format("%s", unwind_status_name(status));
	assert_true(row.inferred);
	assert_int_equal(row.return_slot,
			 row.rules[SLOT_PC].kind == RULE_SAME ? arch_arm.link : SLOT_PC);
	return row_text(&arch_arm, &row);
}

static char *program_text(struct span opcodes)
{
	struct ehabi_entry entry = { .opcode_count = opcodes.size };

	memcpy(entry.opcodes, opcodes.data, opcodes.size);
	return entry_text(UNWIND_OK, &entry);
}

static void programs_check(const struct program_case *cases, size_t count)
{
	for (const struct program_case *c = cases; c < cases + count; c++) {
		scoped_free char *text = program_text(c->opcodes);

		check_text(cases, c, text, c->row);
	}
}

static void core_registers(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(0xb0), "r13+0" },
		{ BYTES(0xb0, 0xff), "r13+0" },
		{ BYTES(0x00), "r13+4" },
		{ BYTES(0x3f, 0x3f), "r13+512" },
		{ BYTES(0x3f, 0x40), "r13+252" },
		{ BYTES(0x7f), "r13-256" },
		{ BYTES(0xb2, 0x00), "r13+516" },
		{ BYTES(0xb2, 0x81, 0x01), "r13+1032" },
		{ BYTES(0x80, 0x01), "r13+4 4=c-4" },
		{ BYTES(0x84, 0x88), "r13+12 7=c-12 11=c-8 14=c-4" },
		{ BYTES(0x88, 0x01), "r13+8 4=c-8 15=c-4" },
		{ BYTES(0xa0), "r13+4 4=c-4" },
		{ BYTES(0xa7), "r13+32 4=c-32 5=c-28 6=c-24 7=c-20 8=c-16 9=c-12 10=c-8 11=c-4" },
		{ BYTES(0xa8), "r13+8 4=c-8 14=c-4" },
		{ BYTES(0x01, 0xaa), "r13+24 4=c-16 5=c-12 6=c-8 14=c-4" },
		{ BYTES(0xb1, 0x09, 0x84, 0x00), "r13+12 0=c-12 3=c-8 14=c-4" },
		{ BYTES(0xa8, 0xb1, 0x0c), "r13+16 2=c-8 3=c-4 4=c-16 14=c-12" },
		{ BYTES(0x97, 0x41, 0xab), "r7+12 4=c-20 5=c-16 6=c-12 7=c-8 14=c-4" },
		{ BYTES(0x9b, 0x40, 0x84, 0x80), "r11+4 11=c-8 14=c-4" },
		{ BYTES(0xa0, 0x9b, 0x84, 0x00), "r11+4 4=[r13+0] 14=c-4" },
		{ BYTES(0xb4, 0xb5, 0x84, 0x00), "r13+8 14=c-4" },
	};

	programs_check(cases, ARRAY_SIZE(cases));
}

static void stack_pointer_from_the_stack(UNUSED_STATE)
{
	const struct program_case cases[] = {
		/* APCS, and the same with arguments pushed before it */
		{ BYTES(0x9b, 0x42, 0x86, 0x80), "[r11-8] 11=[r11-12] 14=[r11-4]" },
		{ BYTES(0x82, 0x00, 0x01, 0x84, 0x00), "[r13+0] 13=v+12 14=c+8" },
		/* gcc's realigned frame: pop {r0, lr}; vsp = r0 */
		{ BYTES(0xb1, 0x01, 0x84, 0x00, 0x90), "[r13+0] 0=[r13+0] 14=[r13+4]" },
		{ BYTES(0x82, 0x00, 0x82, 0x00), "bad-unwind-info" },
	};

	programs_check(cases, ARRAY_SIZE(cases));
}

static void other_registers_only_move_the_stack_pointer(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(0xb3, 0x12), "r13+28" }, { BYTES(0xb8), "r13+12" },
		{ BYTES(0xbf), "r13+68" },	 { BYTES(0xc0), "r13+8" },
		{ BYTES(0xc5), "r13+48" },	 { BYTES(0xc6, 0x31), "r13+16" },
		{ BYTES(0xc7, 0x0b), "r13+12" }, { BYTES(0xc8, 0x0f), "r13+128" },
		{ BYTES(0xc9, 0x81), "r13+16" }, { BYTES(0xd0), "r13+8" },
		{ BYTES(0xd7), "r13+64" },
	};

	programs_check(cases, ARRAY_SIZE(cases));
}

static void every_pair_of_bytes(UNUSED_STATE)
{
	for (unsigned int first = 0; first < 256; first++) {
		bool has_mask = first == 0xb1 || first == 0xc7;
		bool has_operand = has_mask || first >> 4 == 8 || first == 0xb2 || first == 0xb3 ||
				   first == 0xc6 || first == 0xc8 || first == 0xc9;
		bool is_spare = first == 0x9d || first == 0x9f || first == 0xb6 || first == 0xb7 ||
				(first >= 0xca && first <= 0xcf) || first >= 0xd8;
		scoped_free char *alone = program_text(BYTES(first));

		assert_int_equal(!strcmp(alone, "spare-unwind-opcode"), is_spare);
		assert_int_equal(!strcmp(alone, "bad-unwind-info"), has_operand);
		for (unsigned int second = 0; has_operand && second < 256; second++) {
			scoped_free char *text = program_text(BYTES(first, second));

			assert_int_equal(!strcmp(text, "spare-unwind-opcode"),
					 has_mask && (!second || second > 15));
			assert_int_equal(!strcmp(text, "cannot-unwind"), first == 0x80 && !second);
			assert_int_equal(!strcmp(text, "bad-unwind-info"),
					 first == 0xb2 && second >= 0x80);
		}
	}
}

static void frames_beyond_reason(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(0xb2, 0xff, 0xff, 0xff, 0xff, 0x0f), "bad-unwind-info" },
		{ BYTES(0xb2, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f),
		  "bad-unwind-info" },
		{ BYTES(0xb2, 0x80, 0x80, 0x80, 0x7f, 0xb2, 0x80, 0x80, 0x80, 0x7f),
		  "bad-unwind-info" },
	};

	programs_check(cases, ARRAY_SIZE(cases));
}

/* In a block of its exact size, so that the address sanitizer sees any overrun. */
static struct span span_copy(struct span bytes, uint64_t address)
{
	return (struct span){ memcpy(new_array(uint8_t, bytes.size), bytes.data, bytes.size),
			      bytes.size, address };
}

static char *lookup_text(struct span index, struct span extab, uint64_t address)
{
	struct module module = { .arch = &arch_arm,
				 .segments = { span_copy(extab, EXTAB) },
				 .segment_count = 1 };
	struct span exidx = span_copy(index, INDEX);
	struct ehabi_entry entry;
	char *text = entry_text(ehabi_find(&exidx, &module, address, &entry), &entry);

	free((void *)exidx.data);
	free((void *)module.segments[0].data);
	return text;
}

static void forms_of_entry(UNUSED_STATE)
{
	const struct {
		uint32_t word;
		struct span extab;
		const char *row;
	} cases[] = {
		{ CANTUNWIND, WORDS(0), "cannot-unwind" },
		{ 0x80010203, WORDS(0), "r13+36" },
		{ 0x81000102, WORDS(0), "r13+20" },
		{ TO_EXTAB, WORDS(0x80010203, 0xffffffff), "r13+36" },
		{ TO_EXTAB, WORDS(0x81010000, 0x0084 << 16 | 0xb0, 0xffffffff), "r13+16 14=c-4" },
		{ TO_EXTAB, WORDS(0x82020000, 0, 0), "r13+40" },
		{ TO_EXTAB, WORDS(PERSONALITY, 0x00010203, 0xffffffff), "r13+36" },
		{ TO_EXTAB, WORDS(PERSONALITY, 0x01000084, 0x00b0b0b0), "r13+12 14=c-4" },
		/* Corrupt: a reserved routine, words that are not there, a pointer to nowhere. */
		{ 0x83b0b0b0, WORDS(0), "bad-unwind-info" },
		{ 0x90b0b0b0, WORDS(0), "bad-unwind-info" },
		{ 0x8101b0b0, WORDS(0), "bad-unwind-info" },
		{ TO_EXTAB, WORDS(0x81ff0000, 0), "bad-unwind-info" },
		{ TO_EXTAB, WORDS(PERSONALITY), "bad-unwind-info" },
		{ TO_EXTAB, BYTES(0xb0, 0xb0, 0xb0), "bad-unwind-info" },
		{ TO_EXTAB - 4, WORDS(0x80b0b0b0), "bad-unwind-info" },
		{ 0, WORDS(0x80b0b0b0), "bad-unwind-info" },
	};

	for_each_case(c, cases)
	{
		scoped_free char *text =
			lookup_text(WORDS(PREL31(INDEX, FUNCTION), c->word,
					  PREL31(INDEX + 8, FUNCTION + 16), CANTUNWIND),
				    c->extab, FUNCTION);

		check_text(cases, c, text, c->row);
	}
}

static void longest_entry(UNUSED_STATE)
{
	const uint32_t extab[2 + 255] = { PERSONALITY, 0xff000000 };
	scoped_free char *text =
		lookup_text(WORDS(PREL31(INDEX, FUNCTION), TO_EXTAB),
			    (struct span){ (const uint8_t *)extab, sizeof(extab), 0 }, FUNCTION);

	assert_string_equal(text, "r13+4092");
}

static void search(UNUSED_STATE)
{
	/* The second start has a Thumb bit, the third lies after the index, and half an entry ends
	 * it. */
	const struct span index =
		WORDS(PREL31(INDEX, FUNCTION), 0x8000b0b0, PREL31(INDEX + 8, FUNCTION + 17),
		      0x8001b0b0, PREL31(INDEX + 16, 0x9000), 0x8002b0b0, 0);
	const struct {
		uint64_t address;
		const char *row;
	} cases[] = {
		{ FUNCTION - 1, "no-unwind-info" },
		{ FUNCTION, "r13+4" },
		{ FUNCTION + 15, "r13+4" },
		{ FUNCTION + 16, "r13+8" },
		{ 0x8fff, "r13+8" },
		{ 0x9000, "r13+12" },
	};

	for_each_case(c, cases)
	{
		scoped_free char *text = lookup_text(index, WORDS(0), c->address);

		check_text(cases, c, text, c->row);
	}
}

static void arbitrary_tables(UNUSED_STATE)
{
	uint64_t seed = 1;
	int rows = 0;

	for (int round = 0; round < 30000; round++) {
		uint32_t index[8], extab[8];

		for (uint32_t i = 0; i < ARRAY_SIZE(index); i++) {
			uint32_t any = random_next(&seed), here = INDEX + 4 * i;
			const uint32_t choices[] = { any, (any & 0x0101ffff) | 0x80000000,
						     PREL31(here, EXTAB + any % 36) };

			index[i] = choices[random_below(&seed, 3)];
			extab[i] = choices[random_below(&seed, 2)];
		}

		scoped_free char *text =
			lookup_text((struct span){ (uint8_t *)index,
						   1 + random_below(&seed, sizeof(index)), 0 },
				    (struct span){ (uint8_t *)extab,
						   1 + random_below(&seed, sizeof(extab)), 0 },
				    (uint32_t)random_next(&seed));

		rows += text[0] == 'r';
	}
	assert_true(rows > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(core_registers),
		cmocka_unit_test(stack_pointer_from_the_stack),
		cmocka_unit_test(other_registers_only_move_the_stack_pointer),
		cmocka_unit_test(every_pair_of_bytes),
		cmocka_unit_test(frames_beyond_reason),
		cmocka_unit_test(forms_of_entry),
		cmocka_unit_test(longest_entry),
		cmocka_unit_test(search),
		cmocka_unit_test(arbitrary_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
