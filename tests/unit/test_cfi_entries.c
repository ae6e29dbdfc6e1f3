/* Encoded pointers, CIEs, FDEs, and the search for them. */
#include <dwarf.h>

#include "tests/support/fde_lookup.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"
#include "unwind/tables/dwarf/table.h"

#define BAD "bad-unwind-info"
#define NONE "no-unwind-info"
#define GROWN "r7+16 16=c-8"
#define GROW BYTES(DW_CFA_def_cfa_offset, 16)
#define PCREL4 (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define DATAREL4 (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define FAILS 0xbad
#define NO_HEADER 0xfe

static void pointer_encodings(UNUSED_STATE)
{
	const struct span ones = BYTES(0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff);
	const struct span memory = { BYTES(1, 2, 3, 4, 5, 6, 7, 8).data, 8, 0x40 };
	const struct {
		uint8_t encoding;
		struct span bytes;
		uint64_t value_64, value_32;
		size_t size_64;
	} cases[] = {
		{ DW_EH_PE_absptr, ones, -2, 0xfffffffe, 8 },
		{ DW_EH_PE_signed, ones, -2, 0xfffffffe, 8 },
		{ DW_EH_PE_udata2, ones, 0xfffe, 0xfffe, 2 },
		{ DW_EH_PE_udata4, ones, 0xfffffffe, 0xfffffffe, 4 },
		{ DW_EH_PE_udata8, ones, -2, 0xfffffffe, 8 },
		{ DW_EH_PE_sdata2, ones, -2, 0xfffffffe, 2 },
		{ DW_EH_PE_sdata4, ones, -2, 0xfffffffe, 4 },
		{ DW_EH_PE_sdata8, ones, -2, 0xfffffffe, 8 },
		{ DW_EH_PE_uleb128, BYTES(0xfe, 0x7f), 0x3ffe, 0x3ffe, 2 },
		{ DW_EH_PE_sleb128, BYTES(0xfe, 0x7f), -2, 0xfffffffe, 2 },
		{ PCREL4, ones, 0x1003, 0x1003, 4 },
		{ DW_EH_PE_pcrel | DW_EH_PE_udata4, ones, 0x100001003, 0x1003, 4 },
		{ DW_EH_PE_textrel | DW_EH_PE_sdata2, ones, 0x1ffe, 0x1ffe, 2 },
		{ DW_EH_PE_datarel | DW_EH_PE_sdata2, ones, 0x2ffe, 0x2ffe, 2 },
		{ DW_EH_PE_funcrel | DW_EH_PE_sdata2, ones, 0x3ffe, 0x3ffe, 2 },
		{ DW_EH_PE_aligned, BYTES(9, 9, 9, 1, 0, 0, 0, 2, 0, 0, 0), 0x200000001, 1, 11 },
		{ DW_EH_PE_indirect | DW_EH_PE_uleb128, BYTES(0x40), 0x807060504030201, 0x4030201,
		  1 },
		{ DW_EH_PE_omit, ones, 0, 0, 0 },
		{ DW_EH_PE_indirect | DW_EH_PE_uleb128, BYTES(0x44), FAILS, 0x8070605, 1 },
		{ DW_EH_PE_indirect | DW_EH_PE_uleb128, BYTES(0x3f), FAILS, FAILS, 1 },
		{ DW_EH_PE_udata4, BYTES(1, 2, 3), FAILS, FAILS, 0 },
		{ 0x05, ones, FAILS, FAILS, 0 },
		{ 0x0f, ones, FAILS, FAILS, 0 },
		{ 0x60 | DW_EH_PE_udata2, ones, FAILS, FAILS, 0 },
	};

	for_each_case(c, cases)
	{
		for (int wide = 0; wide < 2; wide++) {
			struct module module = {
				.arch = wide ? &arch_x86_64 : &arch_i386,
				.segments = { memory },
				.segment_count = 1,
				.text_base = 0x2000,
			};
			struct pointer_bases bases = { &module, 0x1005, 0x3000, 0x4000 };
			struct cursor cursor = cursor_at(&c->bytes, 0);
			uint64_t value = pointer_read(&cursor, c->encoding, &bases);

			check_number(cases, c, cursor.failed ? FAILS : value,
				     wide ? c->value_64 : c->value_32);
			if (wide)
				check_number(cases, c, cursor.pos, c->size_64);
		}
	}
}

static void cie_dialects(UNUSED_STATE)
{
	const struct {
		const char *row;
		struct cie_spec cie;
	} cases[] = {
		{ GROWN, { .version = 1 } },
		{ GROWN, { .wide = true } },
		{ GROWN, { .version = 3, .return_column = BYTES(0x90, 0) } },
		{ GROWN, { .version = 4, .before_alignments = BYTES(8, 0) } },
		{ GROWN,
		  { .augmentation = "eh", .before_alignments = BYTES(9, 9, 9, 9, 9, 9, 9, 9) } },
		{ GROWN, { .augmentation = "z" } },
		{ GROWN, { .augmentation = "S" } },
		{ GROWN, { .augmentation = "zRS", .data = BYTES(DW_EH_PE_udata8) } },
		{ GROWN, { .augmentation = "zBGR", .data = BYTES(DW_EH_PE_udata8) } },
		{ GROWN, { .augmentation = "zPR", .data = BYTES(DW_EH_PE_omit, DW_EH_PE_udata8) } },
		/* The personality routine's pointer leads nowhere, and is not followed. */
		{ GROWN,
		  { .augmentation = "zPLR",
		    .data = BYTES(DW_EH_PE_indirect | PCREL4, 9, 9, 9, 9, PCREL4, DW_EH_PE_udata8),
		    .fde_data = BYTES(0x3f, 0x3f, 0x3f, 0x3f) } },
		{ GROWN, { .augmentation = "zRX", .data = BYTES(DW_EH_PE_udata8, 0x3f, 0x3f) } },
		{ BAD, { .augmentation = "zXR", .data = BYTES(0x3f, DW_EH_PE_udata8) } },
		{ BAD, { .augmentation = "X" } },
		{ BAD, { .augmentation = "zR" } },
		{ BAD, { .augmentation = "zR", .data = BYTES(DW_EH_PE_omit) } },
		{ BAD, { .augmentation = "zSSSSSSSSSSSSSSSS" } },
		{ BAD, { .version = 2 } },
		{ BAD, { .version = 5 } },
		{ BAD, { .version = 4, .before_alignments = BYTES(4, 0) } },
		{ BAD, { .version = 4, .before_alignments = BYTES(8, 2) } },
		{ BAD, { .return_column = BYTES(0x90) } },
		{ BAD, { .instructions = BYTES(0x17) } },
	};

	for_each_case(c, cases)
	{
		for (int is_debug_frame = 0; is_debug_frame < 2; is_debug_frame++) {
			scoped(synthetic_deinit) struct synthetic s;
			struct fde fde;

			/* The first CIE keeps the second away from offset 0. */
			synthetic_init(&s, &arch_x86_64, is_debug_frame);
			synthetic_cie(&s, (struct cie_spec){ .instructions = BYTES(DW_CFA_nop) });
			synthetic_cie(&s, c->cie);
			synthetic_fde(&s, 0x1000, 16, GROW);
			synthetic_finish(&s);

			scoped_free char *row = synthetic_row(&s, 0x100f);

			check_text(cases, c, row, c->row);
			if (module_find_fde(&s.module, 0x1000, &fde) == UNWIND_OK)
				check_number(cases, c, fde.cie.signal_frame,
					     strchr(s.cie.augmentation, 'S') != NULL);
		}
	}
}

/* Functions of 8 bytes, 16 apart, out of order, and empty ones that share their starts. */
static void table_build(struct synthetic *s, size_t count, uint8_t header_encoding)
{
	synthetic_cie(s, (struct cie_spec){
				 .augmentation = "zR", .data = BYTES(PCREL4), .relative = true });
	for (size_t i = 0; i < count; i++) {
		uint64_t start = 0x1000 + 16 * (i * 7 % count);

		synthetic_fde(s, start, 8, BYTES(DW_CFA_nop));
		if (i % 3 == 0)
			synthetic_fde(s, start, 0, BYTES(DW_CFA_nop));
	}
	if (header_encoding != NO_HEADER)
		synthetic_header(s, header_encoding);
}

static void search_finds_every_address(UNUSED_STATE)
{
	const struct {
		const struct arch *arch;
		size_t count;
		uint8_t header_encoding;
		bool indexed;
	} cases[] = {
		{ &arch_x86_64, 0, DATAREL4, false },
		{ &arch_x86_64, 1, DATAREL4, false },
		{ &arch_x86_64, 300, DATAREL4, false },
		{ &arch_i386, 300, DATAREL4, false },
		{ &arch_x86_64, 10, DW_EH_PE_datarel | DW_EH_PE_sdata8, false },
		{ &arch_x86_64, 10, DW_EH_PE_udata4, false },
		{ &arch_x86_64, 10, DW_EH_PE_omit, true },
		{ &arch_x86_64, 300, NO_HEADER, true },
		{ &arch_i386, 1, NO_HEADER, true },
	};

	for_each_case(c, cases)
	{
		scoped(synthetic_deinit) struct synthetic s;

		synthetic_init(&s, c->arch, false);
		table_build(&s, c->count, c->header_encoding);
		synthetic_finish(&s);
		for (uint64_t address = 0xff0; address < 0x1020 + 16 * c->count; address++) {
			bool covered = address - 0x1000 < 16 * c->count && address % 16 < 8;
			struct fde fde;

			check_number(cases, c, module_find_fde(&s.module, address, &fde),
				     covered ? UNWIND_OK : UNWIND_NO_INFO);
			if (covered)
				check_number(cases, c, fde.start, address & ~15);
		}

		const struct cfi_table *eh_frame = module_table(&s.module, &cfi_source);

		check_number(cases, c, eh_frame->index != NULL, c->indexed);
	}
}

static void damaged_headers(UNUSED_STATE)
{
	const struct {
		size_t offset;
		uint8_t byte;
		const char *row;
	} cases[] = {
		{ 0, 2, BAD },		     /* the version */
		{ 1, 0x0f, BAD },	     /* the encoding of the section's address */
		{ 7, 0x7f, BAD },	     /* that address */
		{ 11, 0x7f, "r7+8 16=c-8" }, /* the count: the section is indexed instead */
		{ 20, 1, "r7+8 16=c-8" },    /* another FDE's start */
		{ 24, 0, BAD },		     /* an FDE's address, now the CIE's */
		{ 27, 0x7f, BAD },	     /* now outside the section */
	};

	for_each_case(c, cases)
	{
		scoped(synthetic_deinit) struct synthetic s;

		synthetic_init(&s, &arch_x86_64, false);
		table_build(&s, 1, DATAREL4);
		s.header.items[c->offset] = c->byte;
		synthetic_finish(&s);

		scoped_free char *row = synthetic_row(&s, 0x1000);

		check_text(cases, c, row, c->row);
	}
}

static void what_follows_an_entry(UNUSED_STATE)
{
	const struct {
		bool is_debug_frame;
		struct span between;
		const char *second;
	} cases[] = {
		{ false, { 0 }, GROWN },
		{ false, BYTES(0, 0, 0, 0), NONE },
		{ true, BYTES(0, 0, 0, 0), GROWN },
		{ false, BYTES(4, 0, 0, 0, 0, 0, 0, 0x7f), GROWN }, /* an FDE with no CIE */
		{ false, BYTES(1, 0, 0, 0, 0), GROWN },		    /* too short for an id */
		{ false, BYTES(0, 1, 0, 0), BAD },		    /* longer than the section */
		{ false, BYTES(255, 255, 255, 255, 244, 255, 255, 255, 255, 255, 255, 255), BAD },
	};

	for_each_case(c, cases)
	{
		scoped(synthetic_deinit) struct synthetic s;

		synthetic_init(&s, &arch_x86_64, c->is_debug_frame);
		synthetic_cie(&s, (struct cie_spec){ 0 });
		synthetic_fde(&s, 0x1000, 16, GROW);
		bytes_add(&s.frames, c->between);
		synthetic_fde(&s, 0x1010, 16, GROW);
		synthetic_finish(&s);

		scoped_free char *first = synthetic_row(&s, 0x1000),
				 *second = synthetic_row(&s, 0x1010);

		check_text(cases, c, first, GROWN);
		check_text(cases, c, second, c->second);
	}
}

static void unusable_fdes(UNUSED_STATE)
{
	scoped_free uint8_t *nops = new_array(uint8_t, CFI_MAX_ENTRY_SIZE);
	const struct {
		uint64_t start, size;
		size_t program_size;
		const char *row;
	} cases[] = {
		{ 0, 0x2000, 1, NONE }, /* a discarded function */
		{ 0x1000, UINT64_MAX, 1, BAD },
		{ 0x1000, 16, CFI_MAX_ENTRY_SIZE - 20, "r7+8 16=c-8" },
		{ 0x1000, 16, CFI_MAX_ENTRY_SIZE - 19, BAD },
	};

	for_each_case(c, cases)
	{
		scoped(synthetic_deinit) struct synthetic s;

		synthetic_init(&s, &arch_x86_64, true);
		synthetic_cie(&s, (struct cie_spec){ 0 });
		synthetic_fde(&s, c->start, c->size, (struct span){ nops, c->program_size, 0 });
		synthetic_finish(&s);

		scoped_free char *row = synthetic_row(&s, 0x1000);

		check_text(cases, c, row, c->row);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pointer_encodings),	      cmocka_unit_test(cie_dialects),
		cmocka_unit_test(search_finds_every_address), cmocka_unit_test(damaged_headers),
		cmocka_unit_test(what_follows_an_entry),      cmocka_unit_test(unusable_fdes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
