/* Rows that are inferred from ARM and Thumb instructions, in a file without symbols. */
#include "tests/support/row_text.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"
#include "unwind/code/analysis.h"

#define HALVES(...)                                                                                \
	((struct span){ (const uint8_t *)(const uint16_t[]){ __VA_ARGS__ },                        \
			sizeof((const uint16_t[]){ __VA_ARGS__ }), 0 })
#define ARM(word) (word) & 0xffff, (word) >> 16

#define PUSH_R4_LR 0xb510
#define PUSH_R7_LR 0xb580
#define PUSH_R2_R3 0xb40c
#define POP_R4_PC 0xbd10
#define POP_R7_PC 0xbd80
#define POP_R4_LR 0xe8bd, 0x4010
#define POP_FOUR_PC 0xbd70 /* r4 to r6, and the pc */
#define SUB_SP(n) (0xb080 | (n) / 4)
#define ADD_SP(n) (0xb000 | (n) / 4)
#define SP_TO_R7 0x466f
#define R7_TO_SP 0x46bd
#define STEP_R7 0x3704
#define ADD_R0_TO_SP 0x4485
#define ADD_R6_TO_LR 0x44b6
#define CALL_R3 0x4798
#define JUMP_R3 0x4718
#define BX_LR 0x4770
#define NOP 0xbf00
#define IT_EQ 0xbf08
#define ITT_EQ 0xbf04
#define LOAD_LITERAL(distance) (0x4800 | (distance) / 4)
#define COMPARE_R0(n) (0x2800 | (n))
#define TBB_R0 0xe8df, 0xf000
/* Distances are from the instruction after the next. */
#define BHI(distance) (0xd800 | (distance) / 2)
#define BEQ(distance) (0xd000 | ((distance) / 2 & 0xff))
#define B(distance) (0xe000 | ((distance) / 2 & 0x7ff))

enum {
	RETURNED_TO = 1, /* otherwise interrupted */
	IN_ARM = 2,
};

/* The location lies between the two runs of code. */
struct code_case {
	struct span before, after;
	int flags;
	const char *row;
};

/* Leaves out the registers that inferred rows never recover. */
static char *row_describe(struct row *row)
{
	for (unsigned int slot = 0; slot < arch_arm.link; slot++) {
		if (slot != arch_arm.fp && slot != arch_arm.other_fp)
			row->rules[slot].kind = RULE_SAME;
	}
	return row_text(&arch_arm, row);
}

static void cases_check(const struct code_case *cases, size_t count)
{
	scoped_free struct analysis *analysis = new_object(struct analysis);

	for (const struct code_case *c = cases; c < cases + count; c++) {
		scoped(synthetic_deinit) struct synthetic s;
		struct row row;

		synthetic_init(&s, &arch_arm, false);
		memset(s.code, 0, SYNTHETIC_CODE_SIZE);
		memcpy(s.code, c->before.data, c->before.size);
		memcpy(s.code + c->before.size, c->after.data, c->after.size);

		struct code_location location = { synthetic_finish(&s),
						  SYNTHETIC_CODE + c->before.size +
							  !(c->flags & IN_ARM),
						  !(c->flags & RETURNED_TO) };
		scoped_free char *text =
			analysis_find_row(analysis, &location, NULL, &row) == UNWIND_OK
				? row_describe(&row)
				: string_format("none");

		check_text(cases, c, text, c->row);
	}
}

static void calls_that_never_return(UNUSED_STATE)
{
	const struct code_case cases[] = {
		/* The constant after it reads as another epilogue. */
		{ HALVES(PUSH_R4_LR, LOAD_LITERAL(4), NOP, CALL_R3), HALVES(POP_FOUR_PC, 0),
		  RETURNED_TO, "r13+8 14=c-4" },
		{ HALVES(PUSH_R4_LR, LOAD_LITERAL(4)), HALVES(CALL_R3, NOP, POP_FOUR_PC, 0), 0,
		  "r13+8 14=c-4" },
		/* The next function is no part of this one. */
		{ HALVES(PUSH_R4_LR, SUB_SP(8), CALL_R3), HALVES(PUSH_R7_LR, POP_R7_PC),
		  RETURNED_TO, "r13+16 14=c-4" },
		{ HALVES(PUSH_R4_LR, CALL_R3), HALVES(JUMP_R3), 0, "none" },
		/* Variadic: the prologue starts before the link register is saved. */
		{ HALVES(PUSH_R2_R3, NOP, PUSH_R4_LR, CALL_R3), HALVES(0), RETURNED_TO,
		  "r13+16 14=c-12" },
	};

	cases_check(cases, ARRAY_SIZE(cases));
}

static void frame_pointers(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ HALVES(PUSH_R7_LR, SUB_SP(8), SP_TO_R7, ADD_R0_TO_SP, CALL_R3),
		  HALVES(STEP_R7, STEP_R7, R7_TO_SP, POP_R7_PC), RETURNED_TO,
		  "r7+16 7=c-8 14=c-4" },
		{ HALVES(PUSH_R7_LR, SUB_SP(8), SP_TO_R7, ADD_R0_TO_SP, CALL_R3), HALVES(0),
		  RETURNED_TO, "r7+16 7=c-8 14=c-4" },
		/* Here r7 only steps through an array. */
		{ HALVES(PUSH_R7_LR, SUB_SP(8), SP_TO_R7, CALL_R3), HALVES(STEP_R7, B(-8)),
		  RETURNED_TO, "r13+16 7=c-8 14=c-4" },
		/* APCS before `sub fp, ip, #4`; then `sub sp, fp, #12; ldm sp, {fp, sp, pc}` */
		{ HALVES(ARM(0xe04dd000)),
		  HALVES(ARM(0xe24cb004), ARM(0xe24bd00c), ARM(0xe89da800)), IN_ARM,
		  "[r12-12] 11=[r12-16] 14=[r12-8]" },
	};

	cases_check(cases, ARRAY_SIZE(cases));
}

static void conditional_epilogues(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ HALVES(NOP), HALVES(ITT_EQ, ADD_SP(8), POP_R4_PC, ADD_SP(8), POP_R4_PC), 0,
		  "r13+16 14=c-4" },
		{ HALVES(ITT_EQ, ADD_SP(8)), HALVES(POP_R4_PC, ADD_SP(8), POP_R4_PC), 0, "none" },
		{ HALVES(ITT_EQ, ADD_SP(8), POP_R4_PC), HALVES(ADD_SP(8), POP_R4_PC), 0,
		  "r13+16 14=c-4" },
		{ HALVES(SUB_SP(8), ADD_SP(8), IT_EQ), HALVES(POP_R4_PC), 0, "r13+8 14=c-4" },
		/* addeq sp, sp, #8; popeq {r4, pc} */
		{ HALVES(ARM(0x028dd008)), HALVES(ARM(0x08bd8010)), IN_ARM, "none" },
	};

	cases_check(cases, ARRAY_SIZE(cases));
}

static void computed_jumps(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ HALVES(POP_R4_LR), HALVES(JUMP_R3), 0, "r13+0" },
		{ HALVES(BEQ(2), NOP), HALVES(JUMP_R3, POP_R4_PC), 0, "r13+8 14=c-4" },
		{ HALVES(BEQ(2), ADD_R6_TO_LR), HALVES(BX_LR, POP_R4_PC), 0, "r13+8 14=c-4" },
		/* The default cannot be reached, and is the leaf that follows. */
		{ HALVES(NOP), HALVES(COMPARE_R0(1), BHI(6), TBB_R0, 0x0101, POP_R4_PC, BX_LR), 0,
		  "r13+8 14=c-4" },
	};

	cases_check(cases, ARRAY_SIZE(cases));
}

static void arbitrary_code(UNUSED_STATE)
{
	scoped_free struct analysis *analysis = new_object(struct analysis);
	uint64_t seed = 1;
	int rows = 0;

	for (int round = 0; round < 20; round++) {
		scoped(synthetic_deinit) struct synthetic s;

		synthetic_init(&s, &arch_arm, false);
		for (size_t i = 0; i < SYNTHETIC_CODE_SIZE; i++)
			s.code[i] = random_next(&seed);

		struct module *module = synthetic_finish(&s);

		for (uint64_t pc = round % 8; pc < SYNTHETIC_CODE_SIZE; pc += 61) {
			struct code_location location = { module, SYNTHETIC_CODE + pc, round % 3 };
			struct row row;

			rows += analysis_find_row(analysis, &location, NULL, &row) == UNWIND_OK;
		}
	}
	assert_true(rows > 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_that_never_return), cmocka_unit_test(frame_pointers),
		cmocka_unit_test(conditional_epilogues),   cmocka_unit_test(computed_jumps),
		cmocka_unit_test(arbitrary_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
