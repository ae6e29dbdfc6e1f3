/* Call frame instructions, on x86-64. The CIE gives "r7+8 16=c-8", and a data alignment of -8. */
#include <dwarf.h>
#include <elf.h>

#include "tests/support/synthetic.h"
#include "tests/support/unit.h"
#include "unwind/tables/dwarf/program.h"

#define BAD "bad-unwind-info"
#define BEFORE "r7+8 16=c-8"
#define AFTER "r7+16 16=c-8"
#define GROW DW_CFA_def_cfa_offset, 16

struct program_case {
	struct span instructions;
	const char *row;
};

static char *row_at(struct cie_spec cie, struct span instructions, uint64_t offset)
{
	scoped(synthetic_deinit) struct synthetic s;

	synthetic_init(&s, &arch_x86_64, false);
	synthetic_cie(&s, cie);
	synthetic_fde(&s, SYNTHETIC_CODE, UINT64_C(1) << 40, instructions);
	synthetic_finish(&s);
	return synthetic_row(&s, SYNTHETIC_CODE + offset);
}

static void cases_run(const struct program_case *cases, size_t count)
{
	for (const struct program_case *c = cases; c < cases + count; c++) {
		scoped_free char *row = row_at((struct cie_spec){ 0 }, c->instructions, 1000);

		check_text(cases, c, row, c->row);
	}
}

static void cfa_rules(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(DW_CFA_nop), BEFORE },
		{ BYTES(DW_CFA_def_cfa, 6, 0x80, 1), "r6+128 16=c-8" },
		{ BYTES(DW_CFA_def_cfa_sf, 6, 0x7e), "r6+16 16=c-8" },
		{ BYTES(DW_CFA_def_cfa_register, 3), "r3+8 16=c-8" },
		{ BYTES(DW_CFA_def_cfa_offset, 0x7f), "r7+127 16=c-8" },
		{ BYTES(DW_CFA_def_cfa_offset_sf, 1), "r7-8 16=c-8" },
		{ BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0), "exp 16=c-8" },
		{ BYTES(GROW, DW_CFA_def_cfa_expression, 1, DW_OP_lit0, DW_CFA_def_cfa_register, 7),
		  AFTER },
		{ BYTES(DW_CFA_GNU_args_size, 0x80, 0x3f, GROW), AFTER },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void register_rules(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(DW_CFA_offset | 3, 2), "r7+8 3=c-16 16=c-8" },
		{ BYTES(DW_CFA_offset_extended, 3, 0x7f), "r7+8 3=c-1016 16=c-8" },
		{ BYTES(DW_CFA_offset_extended_sf, 3, 0x7f), "r7+8 3=c+8 16=c-8" },
		{ BYTES(DW_CFA_GNU_negative_offset_extended, 3, 2), "r7+8 3=c+16 16=c-8" },
		{ BYTES(DW_CFA_val_offset, 3, 0x7f), "r7+8 3=v-1016 16=c-8" },
		{ BYTES(DW_CFA_val_offset_sf, 3, 0x7f), "r7+8 3=v+8 16=c-8" },
		{ BYTES(DW_CFA_register, 16, 5), "r7+8 16=r5" },
		{ BYTES(DW_CFA_undefined, 16), "r7+8 16=u" },
		{ BYTES(DW_CFA_offset | 3, 2, DW_CFA_same_value, 3), BEFORE },
		{ BYTES(DW_CFA_expression, 3, 1, DW_OP_lit0), "r7+8 3=exp 16=c-8" },
		{ BYTES(DW_CFA_val_expression, 3, 1, DW_OP_lit0), "r7+8 3=vexp 16=c-8" },
		{ BYTES(DW_CFA_offset | 3, 2, DW_CFA_restore | 3), BEFORE },
		{ BYTES(DW_CFA_undefined, 16, DW_CFA_restore | 16), BEFORE },
		{ BYTES(DW_CFA_undefined, 16, DW_CFA_restore_extended, 16), BEFORE },
		/* The operands of columns that the unwinder ignores are still read. */
		{ BYTES(DW_CFA_offset | 17, 0x3f, DW_CFA_restore | 63, GROW), AFTER },
		{ BYTES(DW_CFA_expression, 0x90, 0x80, 4, 1, 0x3f, GROW), AFTER },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void remembered_state(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(DW_CFA_remember_state, GROW, DW_CFA_offset | 3, 2, DW_CFA_restore_state),
		  BEFORE },
		{ BYTES(DW_CFA_remember_state, GROW, DW_CFA_remember_state, DW_CFA_undefined, 16,
			DW_CFA_restore_state),
		  AFTER },
		/* The location is no part of the state. */
		{ BYTES(DW_CFA_remember_state, DW_CFA_advance_loc2, 0, 2, DW_CFA_restore_state,
			DW_CFA_advance_loc2, 0, 2, GROW),
		  BEFORE },
		{ BYTES(DW_CFA_restore_state), BAD },
	};
	uint8_t nested[CFI_MAX_REMEMBERED_ROWS + 1];

	memset(nested, DW_CFA_remember_state, sizeof(nested));

	const struct program_case limit[] = {
		{ { nested, sizeof(nested) - 1, 0 }, BEFORE },
		{ { nested, sizeof(nested), 0 }, BAD },
	};

	cases_run(cases, ARRAY_SIZE(cases));
	cases_run(limit, ARRAY_SIZE(limit));
}

static void malformed_programs(UNUSED_STATE)
{
	const struct program_case cases[] = {
		{ BYTES(0x17), BAD },
		{ BYTES(DW_CFA_high_user), BAD },
		{ BYTES(DW_CFA_GNU_window_save), BAD },
		{ BYTES(DW_CFA_def_cfa, 7), BAD },
		{ BYTES(DW_CFA_offset | 3), BAD },
		{ BYTES(DW_CFA_advance_loc4, 1, 0, 0), BAD },
		{ BYTES(DW_CFA_expression, 3, 2, DW_OP_lit0), BAD },
		{ BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 8), BAD },
		{ BYTES(DW_CFA_offset | 3, 0x81, 0x80, 0x80, 0x80, 1), BAD },
		{ BYTES(DW_CFA_MIPS_advance_loc8, 255, 255, 255, 255, 255, 255, 255, 255), BAD },
		/* A fault affects only the rows from there on. */
		{ BYTES(DW_CFA_advance_loc2, 0, 4, 0x17), BEFORE },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void each_advance_starts_its_row_exactly(UNUSED_STATE)
{
	const struct {
		struct span instructions;
		uint8_t code_alignment;
		uint64_t offset;
	} cases[] = {
		{ BYTES(DW_CFA_advance_loc | 63, GROW), 1, 63 },
		{ BYTES(DW_CFA_advance_loc | 1, DW_CFA_advance_loc | 2, GROW), 4, 12 },
		{ BYTES(DW_CFA_advance_loc1, 255, GROW), 2, 510 },
		{ BYTES(DW_CFA_advance_loc2, 1, 0x80, GROW), 1, 0x8001 },
		{ BYTES(DW_CFA_advance_loc4, 1, 0, 0, 0x80, GROW), 1, 0x80000001 },
		{ BYTES(DW_CFA_MIPS_advance_loc8, 1, 0, 0, 0, 1, 0, 0, 0, GROW), 1, 0x100000001 },
		{ BYTES(DW_CFA_set_loc, 5, SYNTHETIC_CODE >> 8, 0, 0, 0, 0, 0, 0, GROW), 4, 5 },
	};

	for_each_case(c, cases)
	{
		struct cie_spec cie = { .code_alignment = c->code_alignment };
		scoped_free char *before = row_at(cie, c->instructions, c->offset - 1);
		scoped_free char *after = row_at(cie, c->instructions, c->offset);

		check_text(cases, c, before, BEFORE);
		check_text(cases, c, after, AFTER);
	}
}

static void restore_in_a_cie_means_unchanged(UNUSED_STATE)
{
	struct cie_spec cie = { .instructions = BYTES(DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 3, 1,
						      DW_CFA_restore | 3) };
	scoped_free char *row = row_at(cie, BYTES(DW_CFA_nop), 0);

	assert_string_equal(row, "r7+8");
}

static void arm64_signing_leaves_rows_alone(UNUSED_STATE)
{
	scoped(synthetic_deinit) struct synthetic s;
	struct arch arch = arch_x86_64;

	arch.signs_return_addresses = true;
	synthetic_init(&s, &arch, false);
	synthetic_cie(&s, (struct cie_spec){ 0 });
	synthetic_fde(&s, SYNTHETIC_CODE, 1,
		      BYTES(DW_CFA_AARCH64_negate_ra_state, 0x2c, 0x2b, 0x17, 0x17, GROW));
	synthetic_finish(&s);

	scoped_free char *row = synthetic_row(&s, SYNTHETIC_CODE);

	assert_string_equal(row, AFTER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cfa_rules),
		cmocka_unit_test(register_rules),
		cmocka_unit_test(remembered_state),
		cmocka_unit_test(malformed_programs),
		cmocka_unit_test(each_advance_starts_its_row_exactly),
		cmocka_unit_test(restore_in_a_cie_means_unchanged),
		cmocka_unit_test(arm64_signing_leaves_rows_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
