/* Runs BPF's search for V8's code on a page that the test lays out. */
#include "bpf/abi.h"
#include "daemon/base/memory.h"
#include "tests/support/unit.h"

/* bpf/portable.h lists what the code relies on. */
#define __noinline static inline
#define current_slot() ((struct slot *)NULL)
#define bpf_probe_read_kernel(to, size, from) ({ memcpy(to, from, size), 0; })
#define code_was_sent(key) true
#define code_record_send(record, size) true

#define PAGE 0x40000000ul
#define MAP 0x100
#define STREAM_TYPE 210

static struct bpf_config bpf_config = { .interpreters = ALL_INTERPRETERS };
static uint64_t memory[(256 << 10) / sizeof(uint64_t)];
static size_t read_count;

static long bpf_probe_read_user(void *to, uint32_t size, const void *address)
{
	read_count++;
	if ((uintptr_t)address - PAGE > sizeof(memory) - size)
		return -1;
	memcpy(to, (char *)memory + ((uintptr_t)address - PAGE), size);
	return 0;
}

#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "bpf/runtimes/v8/code.h"

/* As in V8 10.2, the header is in front of the instructions. */
static const struct v8_layout layout = {
	.stream_type = STREAM_TYPE, .stream_size = 128, .code_size = 40, .page_flags = 8
};

static void code_write(size_t start, size_t size, uint8_t instruction)
{
	uint64_t *header = &memory[(start - layout.stream_size) / sizeof(*memory)];

	memset(header, 0, layout.stream_size);
	header[0] = PAGE + MAP + V8_OBJECT_TAG;
	header[layout.code_size / sizeof(*memory)] = size;
	memset((char *)memory + start, instruction, size);
}

static size_t start_of_code_at(size_t pc)
{
	int result;

	current_frame_walk()->recipe.v8 = layout;
	current_frame_walk()->v8 = (struct v8_walk){ .pc = PAGE + pc };
	read_count = 0;
	do
		result = v8_code_find();
	while (result == V8_CODE_PENDING);
	assert_int_equal(result, V8_CODE_FOUND);
	return current_frame_walk()->v8.code_start - PAGE;
}

static void new_code_is_found_above_the_header_of_dead_code(UNUSED_STATE)
{
	memory[0] = sizeof(memory);
	memory[layout.page_flags / sizeof(*memory)] = 1;
	memory[(MAP + V8_MAP_TYPE) / sizeof(*memory)] = (uint64_t)STREAM_TYPE << 32;

	code_write(0x2000, 0x4000, 0x90);
	assert_int_equal(start_of_code_at(0x5010), 0x2000);

	size_t reads_of_search = read_count;

	assert_int_equal(start_of_code_at(0x5020), 0x2000);
	assert_true(read_count < reads_of_search / 2);

	code_write(0x4000, 0x2000, 0xcc);
	assert_int_equal(start_of_code_at(0x5010), 0x4000);
}

static void small_number_is_no_code(UNUSED_STATE)
{
	current_frame_walk()->recipe.v8 = layout;
	current_frame_walk()->v8 =
		(struct v8_walk){ .pc = layout.stream_size, .plain_page = 2 * PAGE };
	assert_int_equal(v8_code_find(), V8_CODE_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_code_is_found_above_the_header_of_dead_code),
		cmocka_unit_test(small_number_is_no_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
