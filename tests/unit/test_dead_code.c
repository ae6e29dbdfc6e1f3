/* The kernel runs random programs with and without their dead code, and the results must agree. */
#include "tests/support/unit.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "daemon/sources/bpf/dead_code.h"

#define PROGRAMS 150
#define STEPS 30
#define MAX_LENGTH (2 * (4 * STEPS + 20))

/* Small numbers make conditions hold often, and the others tell 32 bits from 64. */
static const uint64_t numbers[] = { 0, 1, 2, 31, UINT32_MAX, 1ul << 32, 1ul << 63, UINT64_MAX };

struct program {
	struct bpf_insn code[MAX_LENGTH];
	size_t count;
};

#define EMIT(...) (program->code[program->count++] = (struct bpf_insn){ __VA_ARGS__ })
#define PICK(...) ((int[]){ __VA_ARGS__ }[random_below(seed, ARRAY_SIZE(((int[]){ __VA_ARGS__ })))])

static void step_emit(struct program *program, uint64_t *seed, int map)
{
	int to = PICK(6, 7, 8, 9), from = PICK(6, 7, 8, 9), source = PICK(BPF_K, BPF_X);
	int other = source == BPF_X ? from : 0, imm = source == BPF_K ? PICK(0, 1, 2, 31) : 0;

	switch (random_below(seed, 6)) {
	case 0:
	case 1:
		EMIT(.code = BPF_LD | BPF_IMM | BPF_DW, .dst_reg = 1,
		     .src_reg = BPF_PSEUDO_MAP_VALUE, .imm = map);
		EMIT(.imm = PICK(0, 8, 16));
		EMIT(.code = BPF_ALU64 | BPF_ADD | BPF_K, .dst_reg = 1, .imm = PICK(0, 8, 16));
		EMIT(.code = BPF_LDX | BPF_MEM | PICK(BPF_B, BPF_H, BPF_W, BPF_DW), .dst_reg = to,
		     .src_reg = 1, .off = PICK(0, 8, 16, 24));
		break;
	case 2:
		EMIT(.code = PICK(BPF_ALU, BPF_ALU64) | source |
			     PICK(BPF_MOV, BPF_ADD, BPF_SUB, BPF_AND, BPF_OR, BPF_LSH, BPF_RSH,
				  BPF_MUL, BPF_ARSH),
		     .dst_reg = to, .src_reg = other, .imm = imm);
		if (source == BPF_X && random_below(seed, 2))
			EMIT(.code = PICK(BPF_ALU, BPF_ALU64) | BPF_X | PICK(BPF_DIV, BPF_MOD),
			     .dst_reg = to, .src_reg = PICK(6, 7, 8, 9));
		break;
	case 3:
		EMIT(.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = 10, .src_reg = from, .off = -8);
		EMIT(.code = BPF_ALU | BPF_END | BPF_TO_BE, .dst_reg = from, .imm = 32);
		EMIT(.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = PICK(6, 7), .src_reg = 10,
		     .off = -8);
		EMIT(.code = PICK(BPF_ALU, BPF_ALU64) | PICK(BPF_MOV, BPF_ADD, BPF_AND),
		     .dst_reg = to, .imm = PICK(-1, -2, INT32_MIN));
		break;
	default:
		/* The offset is a number of steps until function_emit() knows their places. */
		EMIT(.code = PICK(BPF_JMP, BPF_JMP32) | source |
			     PICK(BPF_JEQ, BPF_JNE, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT),
		     .dst_reg = to, .src_reg = other, .imm = source == BPF_K ? PICK(0, 1, -1) : 0,
		     .off = PICK(1, 2, 3, 4));
	}
}

/* The function takes a number in r1. The first one calls the second in its middle step. */
static void function_emit(struct program *program, uint64_t *seed, int map, size_t *call)
{
	size_t starts[STEPS + 1];

	for (int i = 6; i <= 9; i++)
		EMIT(.code = BPF_ALU64 | BPF_MOV | (i == 6 ? BPF_X : BPF_K), .dst_reg = i,
		     .src_reg = i == 6);
	for (int i = 0; i < STEPS; i++) {
		starts[i] = program->count;
		if (!call || i != STEPS / 2) {
			step_emit(program, seed, map);
			continue;
		}
		EMIT(.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 1, .src_reg = 7);
		*call = program->count;
		EMIT(.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL);
		EMIT(.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 8);
	}
	starts[STEPS] = program->count;
	for (int i = 0; i < STEPS; i++) {
		struct bpf_insn *insn = &program->code[starts[i]];

		if (insn->off > 0)
			insn->off =
				(int16_t)(starts[MIN(i + 1 + insn->off, STEPS)] - starts[i] - 1);
	}
	EMIT(.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 0);
	for (int i = 6; i <= 9; i++) {
		EMIT(.code = BPF_ALU64 | BPF_ADD | BPF_X, .dst_reg = 0, .src_reg = i);
		EMIT(.code = BPF_ALU64 | BPF_RSH | BPF_K, .dst_reg = i, .imm = 32);
		EMIT(.code = BPF_ALU64 | BPF_XOR | BPF_X, .dst_reg = 0, .src_reg = i);
		EMIT(.code = BPF_ALU64 | BPF_MUL | BPF_K, .dst_reg = 0, .imm = 1000003);
	}
	EMIT(.code = BPF_JMP | BPF_EXIT);
}

static int program_load(const struct program *program)
{
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program->code,
			       program->count, NULL);

	assert_true(fd >= 0);
	return fd;
}

static uint32_t program_run(int fd, uint64_t argument)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &argument,
					 .ctx_size_in = sizeof(argument) };

	assert_int_equal(bpf_prog_test_run_opts(fd, &run), 0);
	return run.retval;
}

static int constants_create(void)
{
	struct bpf_map_create_opts options = { .sz = sizeof(options),
					       .map_flags = BPF_F_RDONLY_PROG };
	uint32_t only = 0;
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(only), sizeof(numbers), 1,
				 &options);

	assert_int_equal(bpf_map_update_elem(map, &only, numbers, BPF_ANY), 0);
	assert_int_equal(bpf_map_freeze(map), 0);
	return map;
}

static void shortened_programs_give_the_same_results(UNUSED_STATE)
{
	if (geteuid()) {
		print_message("loading BPF programs needs root\n");
		skip();
	}

	scoped_fd map = constants_create();
	const struct program_constants constants = { map, (const void *)numbers, sizeof(numbers) };
	size_t before = 0, after = 0;

	for (uint64_t seed = 1, i = 0; i < PROGRAMS; i++) {
		struct program *program = &(struct program){ 0 };
		size_t call = 0;

		EMIT(.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = 1, .src_reg = 1);
		function_emit(program, &seed, map, &call);
		program->code[call].imm = (int32_t)(program->count - call - 1);
		function_emit(program, &seed, map, NULL);

		scoped_fd whole = program_load(program);
		scoped_free uint32_t *new_index =
			dead_code_remove(program->code, program->count, &constants);

		before += program->count;
		after += program->count = new_index[program->count];

		scoped_fd shortened = program_load(program);

		for_each_case(argument, numbers)
			check_number(numbers, argument, program_run(shortened, *argument),
				     program_run(whole, *argument));
	}
	assert_in_range(after, before / 5, before * 3 / 4);
}

static void records_follow_their_instructions(UNUSED_STATE)
{
	const uint32_t new_index[] = { 0, 1, 1, 1, 2, 3 };
	struct bpf_func_info records[] = { { 0, 10 }, { 1, 11 }, { 3, 13 }, { 4, 14 } };
	const struct bpf_func_info expected[] = { { 0, 10 }, { 1, 13 }, { 2, 14 } };

	assert_int_equal(
		dead_code_records_remove(records, ARRAY_SIZE(records), sizeof(*records), new_index),
		ARRAY_SIZE(expected));
	assert_memory_equal(records, expected, sizeof(expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shortened_programs_give_the_same_results),
		cmocka_unit_test(records_follow_their_instructions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
