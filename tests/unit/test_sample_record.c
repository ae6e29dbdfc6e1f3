/*
 * How records of the BPF ring become samples: their sections, records that are malformed, and
 * POWER's stale link register. A made-up kernel takes the place of the sampler.
 */
#include <inttypes.h>

#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/sample_record.h"
#include "tests/support/unit.h"

#define TEXT_START UINT64_C(0xc000000000000000)
#define TEXT_SIZE (8 << 20)
#define FUNCTION_SIZE 0x100
#define CONTEXT_KERNEL ((uint64_t)-128) /* PERF_CONTEXT_KERNEL */

/* An address in the made-up kernel, whose functions all have the same size. */
#define AT(function, offset) (TEXT_START + (uint64_t)(function)*FUNCTION_SIZE + (offset))

void sampler_name_kernel_address(struct sampler *sampler __attribute__((unused)), uint64_t address,
				 struct kernel_name *name)
{
	*name = (struct kernel_name){ .address = address ?: AT(1, 0) };
	if (name->address - TEXT_START < TEXT_SIZE)
		snprintf(name->text, sizeof(name->text), "function_%" PRIu64,
			 (name->address - TEXT_START) / FUNCTION_SIZE);
}

void sampler_set_kernel_text(struct sampler *sampler __attribute__((unused)), uint64_t start,
			     uint64_t size)
{
	assert_int_equal(start, TEXT_START);
	assert_int_equal(size, TEXT_SIZE);
}

struct fixture {
	struct record_parser parser;
	struct parsed_sample *parsed;
	ARRAY(uint8_t) bytes;
};

static struct fixture fixture_new(void)
{
	return (struct fixture){ .parser.kernel = kernel_code_new(NULL),
				 .parsed = new_object(struct parsed_sample) };
}

static void fixture_drop(struct fixture *f)
{
	kernel_code_free(f->parser.kernel);
	parsed_sample_free(f->parsed);
	free(f->bytes.items);
}

static void put(struct fixture *f, const void *bytes, size_t size)
{
	memcpy(array_extend(&f->bytes, size), bytes, size);
}

static void record_start(struct fixture *f, struct sample_record record)
{
	f->bytes.count = 0;
	put(f, &record, sizeof(record));
}

static void section_put(struct fixture *f, uint32_t tag, uint64_t address, uint32_t size)
{
	put(f, &(struct section_header){ address, size, tag }, sizeof(struct section_header));
	memset(array_extend(&f->bytes, size), 0, size);
}

static bool parse(struct fixture *f, size_t size)
{
	return sample_record_parse(&f->parser, &(struct span){ f->bytes.items, size, 0 },
				   f->parsed);
}

static void sections_are_sorted_by_tag_and_do_not_outlive_their_sample(UNUSED_STATE)
{
	scoped(fixture_drop) struct fixture f = fixture_new();
	const struct sample *sample = &f.parsed->sample;

	record_start(&f, (struct sample_record){ .abi = ABI_X86_64, .weight = 77 });
	section_put(&f, SECTION_STACK, 0x1000, 16);
	section_put(&f, SECTION_GO, 0, sizeof(struct go_record));
	section_put(&f, SECTION_STACK, 0x9000, 24);
	assert_true(parse(&f, f.bytes.count));
	assert_int_equal(sample->values[SAMPLE_WEIGHT], 77);
	assert_int_equal(sample->user->stack.count, 2);
	assert_int_equal(sample->user->stack.segments[1].address, 0x9000);
	assert_int_equal(sample->user->stack.segments[1].size, 24);
	assert_int_equal(sample->user->sections[SECTION_GO].size, sizeof(struct go_record));

	record_start(&f, (struct sample_record){ .abi = ABI_X86_64 });
	assert_true(parse(&f, f.bytes.count));
	assert_int_equal(sample->user->stack.count, 0);
	assert_int_equal(sample->user->sections[SECTION_GO].size, 0);
}

static void a_record_may_end_only_between_sections(UNUSED_STATE)
{
	scoped(fixture_drop) struct fixture f = fixture_new();
	const uint64_t frames[] = { AT(1, 8), AT(2, 8) };

	record_start(&f, (struct sample_record){ .abi = ABI_ARM64, .kernel_frame_count = 2 });
	put(&f, frames, sizeof(frames));

	size_t without_section = f.bytes.count;

	section_put(&f, SECTION_STACK, 0x1000, 64);
	for (size_t size = 0; size <= f.bytes.count; size++)
		assert_int_equal(parse(&f, size), size == without_section || size == f.bytes.count);
}

static void fields_out_of_range_are_refused(UNUSED_STATE)
{
	scoped(fixture_drop) struct fixture f = fixture_new();
	const uint64_t frames[MAX_KERNEL_FRAMES + 1] = { 0 };

	record_start(&f, (struct sample_record){ .abi = ABI_COUNT });
	assert_false(parse(&f, f.bytes.count));

	record_start(&f, (struct sample_record){ .kernel_frame_count = ARRAY_SIZE(frames) });
	put(&f, frames, sizeof(frames));
	assert_false(parse(&f, f.bytes.count));

	record_start(&f, (struct sample_record){ .abi = ABI_I386 });
	section_put(&f, SECTION_COUNT, 0, 8);
	assert_false(parse(&f, f.bytes.count));

	record_start(&f, (struct sample_record){ .abi = ABI_I386 });
	section_put(&f, SECTION_STACK, 0x1000, 12);
	assert_false(parse(&f, f.bytes.count));
}

static void only_a_stale_link_register_is_left_out(UNUSED_STATE)
{
	/* POWER gives the sampled address, the link register, and then the return addresses. */
	static const struct {
		bool has_link_register;
		uint64_t entries[7];
		const char *functions;
	} cases[] = {
		/* A leaf, whose caller is only in the link register. */
		{ true, { AT(1, 8), AT(2, 8), 0, AT(3, 8) }, "123" },
		/* The sampled function has made a call, and the register points back into it. */
		{ true, { AT(1, 8), AT(1, 64), AT(2, 8), AT(3, 8) }, "123" },
		/* Recursion further out stays. */
		{ true, { AT(1, 8), AT(1, 64), AT(1, 64), AT(2, 8), AT(2, 8) }, "1122" },
		/* An interrupted frame is followed by its link register too. */
		{ true,
		  { AT(1, 8), AT(2, 8), CONTEXT_KERNEL, AT(3, 8), AT(3, 64), AT(4, 8) },
		  "1234" },
		/* On other architectures, the second entry is a true caller. */
		{ false, { AT(1, 8), AT(1, 64), AT(2, 8) }, "112" },
	};
	scoped(fixture_drop) struct fixture f = fixture_new();

	for_each_case(c, cases)
	{
		char functions[8] = "";

		record_start(&f, (struct sample_record){
					 .kernel_stack_has_link_register = c->has_link_register,
					 .kernel_frame_count = ARRAY_SIZE(c->entries) });
		put(&f, c->entries, sizeof(c->entries));
		assert_true(parse(&f, f.bytes.count));
		for (size_t i = 0; i < f.parsed->sample.frame_count; i++) {
			uint64_t offset = f.parsed->sample.frames[i].address - TEXT_START;

			functions[i] = (char)('0' + offset / FUNCTION_SIZE);
		}
		assert_string_equal(functions, c->functions);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sections_are_sorted_by_tag_and_do_not_outlive_their_sample),
		cmocka_unit_test(a_record_may_end_only_between_sections),
		cmocka_unit_test(fields_out_of_range_are_refused),
		cmocka_unit_test(only_a_stale_link_register_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
