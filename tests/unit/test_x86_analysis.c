/* Rows that are inferred from x86-64 instructions, in a file and in generated code. */
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"
#include "unwind/code/analysis.h"
#include "unwind/code/x86_encoding.h"
#include "unwind/frame_pointer/frame_record.h"
#include "unwind/frame_pointer/generated.h"

#define PUSH_RAX 0x50
#define PUSH_RCX 0x51
#define PUSH_RBX 0x53
#define PUSH_RBP 0x55
#define POP_RCX 0x59
#define POP_RBX 0x5b
#define POP_RBP 0x5d
#define NOP 0x90
#define RET 0xc3
#define LEAVE 0xc9
#define TRAP 0xcc
#define CALL_RAX 0xff, 0xd0
#define JUMP_RAX 0xff, 0xe0
#define RSP_TO_RBP 0x48, 0x89, 0xe5
#define RSI_TO_RBP 0x48, 0x89, 0xf5
#define RBP_TO_RSP 0x48, 0x89, 0xec
#define RSP_TO_RBX 0x48, 0x89, 0xe3
#define RBX_TO_RSP 0x48, 0x89, 0xdc
#define RDI_TO_RBX 0x48, 0x89, 0xfb
#define XMM0_TO_RBX 0x66, 0x48, 0x0f, 0x7e, 0xc3
#define XMM0_TO_RBX_VEX 0xc4, 0xe1, 0xf9, 0x7e, 0xc3
#define ALIGN_RSP 0x48, 0x83, 0xe4, 0xc0
#define STORE_AT_RCX 0x48, 0x89, 0x01
#define SUB_RSP(n) 0x48, 0x83, 0xec, (n)
#define ADD_RSP(n) 0x48, 0x83, 0xc4, (n)
#define SUB_RAX_FROM_RSP 0x48, 0x29, 0xc4
#define DROP_RAX_WORDS 0x48, 0x8d, 0x24, 0xc4 /* lea (%rsp,%rax,8), %rsp */
#define LOAD_RCX 0x48, 0x8b, 0x09	      /* from where it points */
#define RELOAD_RBP 0x48, 0x8b, 0x6d, 0	      /* from where it points */
#define JUMP(distance) 0xeb, (uint8_t)(distance)
#define JUMP_IF(distance) 0x75, (uint8_t)(distance)

enum {
	RETURNED_TO = 1, /* otherwise interrupted */
	HAS_SYMBOL = 2,
};

/* The location lies between the two runs of code. */
struct code_case {
	struct span before, after;
	int flags;
	const char *row;
};

/* The CFA, and where %rbp and the return address are. */
static char *row_describe(const struct row *row)
{
	static const char *const names[] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"
	};
	const struct rule *fp = &row->rules[arch_x86_64.fp], *pc = &row->rules[SLOT_PC];
	scoped_free char *saved =
		fp->kind == RULE_AT_CFA ? string_format("c%+d", fp->offset) : NULL;

	assert_true(row->inferred);
	assert_int_equal(row->cfa.kind, RULE_IS_REGISTER);
	assert_int_equal(pc->kind, RULE_AT_CFA);
	assert_int_equal(pc->offset, -8);
	assert_in_range(row->cfa.slot, 0, ARRAY_SIZE(names) - 1);
	return string_format("%s%+d rbp=%s", names[row->cfa.slot], row->cfa.offset,
			     saved		     ? saved
			     : fp->kind == RULE_SAME ? "same"
						     : "lost");
}

static char *file_row(struct analysis *analysis, const struct code_case *c)
{
	struct function_range function = { SYNTHETIC_CODE,
					   SYNTHETIC_CODE + c->before.size + c->after.size, true };
	struct synthetic s;
	struct row row;

	synthetic_init(&s, &arch_x86_64, false);
	memset(s.code, TRAP, SYNTHETIC_CODE_SIZE);
	memcpy(s.code, c->before.data, c->before.size);
	memcpy(s.code + c->before.size, c->after.data, c->after.size);

	struct code_location location = { synthetic_finish(&s), SYNTHETIC_CODE + c->before.size,
					  !(c->flags & RETURNED_TO) };
	enum unwind_status status = analysis_find_row(
		analysis, &location, c->flags & HAS_SYMBOL ? &function : NULL, &row);

	synthetic_deinit(&s);
	return status == UNWIND_OK ? row_describe(&row) : string_format("none");
}

static void cases_run(const struct code_case *cases, size_t count)
{
	for (const struct code_case *c = cases; c < cases + count; c++) {
		scoped_free struct analysis *analysis = new_object(struct analysis);
		scoped_free char *text = file_row(analysis, c);

		check_text(cases, c, text, c->row);
	}
}

static void each_stage_of_a_frame(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ BYTES(NOP), BYTES(PUSH_RBP, RSP_TO_RBP, POP_RBP, RET), 0, "rsp+8 rbp=same" },
		{ BYTES(PUSH_RBP), BYTES(RSP_TO_RBP, POP_RBP, RET), 0, "rsp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSP_TO_RBP), BYTES(SUB_RAX_FROM_RSP, LEAVE, RET), 0,
		  "rbp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSP_TO_RBP, LEAVE), BYTES(RET), 0, "rsp+8 rbp=same" },
		{ BYTES(PUSH_RBX, SUB_RSP(32), CALL_RAX), BYTES(ADD_RSP(32), POP_RBX, RET),
		  RETURNED_TO, "rsp+48 rbp=same" },
		/* A tail call. */
		{ BYTES(SUB_RSP(24)), BYTES(ADD_RSP(24), JUMP_RAX), 0, "rsp+32 rbp=same" },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void frame_pointer_in_general_use_is_not_followed(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ BYTES(PUSH_RBP, RSI_TO_RBP, CALL_RAX), BYTES(POP_RBP, RET), RETURNED_TO,
		  "rsp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSI_TO_RBP, CALL_RAX), BYTES(POP_RBP, RET),
		  RETURNED_TO | HAS_SYMBOL, "rsp+16 rbp=c-16" },
		/* %rbp points at a local, and the function never returns. */
		{ BYTES(PUSH_RBP, SUB_RSP(16), RSP_TO_RBP, CALL_RAX), BYTES(TRAP),
		  RETURNED_TO | HAS_SYMBOL, "rsp+32 rbp=c-16" },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void code_that_never_returns(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ BYTES(PUSH_RBX), BYTES(JUMP(-2)), HAS_SYMBOL, "rsp+16 rbp=same" },
		{ BYTES(PUSH_RBX), BYTES(JUMP(-2)), 0, "none" },
		/* The next function follows the call, and its return must not be used. */
		{ BYTES(PUSH_RBX, CALL_RAX), BYTES(PUSH_RBP, POP_RBP, RET), RETURNED_TO, "none" },
		/* A switch within a frame is no tail call. */
		{ BYTES(PUSH_RBX), BYTES(JUMP_RAX), 0, "none" },
		{ BYTES(PUSH_RBX, JUMP_RAX), BYTES(JUMP(-2)), HAS_SYMBOL, "rsp+16 rbp=same" },
		{ BYTES(SUB_RAX_FROM_RSP), BYTES(JUMP(-2)), HAS_SYMBOL, "none" },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

#define REALIGN PUSH_RBP, PUSH_RBX, RSP_TO_RBX, SUB_RSP(64), ALIGN_RSP
#define RESTORE RBX_TO_RSP, POP_RBX, POP_RBP, RET

static void stack_pointer_kept_in_a_register(UNUSED_STATE)
{
	const struct code_case cases[] = {
		{ BYTES(REALIGN), BYTES(RESTORE), 0, "rbx+24 rbp=c-16" },
		{ BYTES(REALIGN), BYTES(RESTORE), HAS_SYMBOL, "rbx+24 rbp=c-16" },
		{ BYTES(REALIGN), BYTES(STORE_AT_RCX, JUMP_IF(-5), RESTORE), 0, "rbx+24 rbp=c-16" },
		{ BYTES(REALIGN, CALL_RAX), BYTES(RESTORE), RETURNED_TO, "rbx+24 rbp=c-16" },
		/* The register holds something else for now. */
		{ BYTES(REALIGN), BYTES(POP_RBX, RESTORE), 0, "none" },
		{ BYTES(REALIGN), BYTES(XMM0_TO_RBX, RESTORE), 0, "none" },
		{ BYTES(REALIGN), BYTES(XMM0_TO_RBX_VEX, RESTORE), 0, "none" },
		/* These switch to another stack, and return to a caller there. */
		{ BYTES(PUSH_RBP, PUSH_RBX, RDI_TO_RBX), BYTES(RESTORE), 0, "none" },
		{ BYTES(REALIGN, RDI_TO_RBX), BYTES(RESTORE), 0, "none" },
		/* The copy is that of the previous function. */
		{ BYTES(REALIGN, RESTORE, RDI_TO_RBX), BYTES(RESTORE), 0, "none" },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void a_row_is_reused_only_within_its_frame(UNUSED_STATE)
{
	const struct span code = BYTES(REALIGN, STORE_AT_RCX, STORE_AT_RCX, RESTORE);
	const struct {
		uint32_t offset;
		const char *row;
	} cases[] = {
		{ 13, "rbx+24 rbp=c-16" }, { 16, "rbx+24 rbp=c-16" }, { 23, "rsp+16 rbp=c-16" },
		{ 19, "rbx+24 rbp=c-16" }, { 0, "rsp+8 rbp=same" },
	};
	scoped_free struct analysis *analysis = new_object(struct analysis);
	const struct function_range function = { SYNTHETIC_CODE, SYNTHETIC_CODE + code.size, true };
	struct synthetic s;
	struct row row;

	synthetic_init(&s, &arch_x86_64, false);
	memset(s.code, TRAP, SYNTHETIC_CODE_SIZE);
	memcpy(s.code, code.data, code.size);

	struct module *module = synthetic_finish(&s);

	for_each_case(item, cases)
	{
		struct code_location location = { module, SYNTHETIC_CODE + item->offset, true };

		assert_int_equal(analysis_find_row(analysis, &location, &function, &row),
				 UNWIND_OK);

		scoped_free char *text = row_describe(&row);

		assert_string_equal(text, item->row);
	}
	assert_int_equal(analysis->kept_count, 1);
	synthetic_deinit(&s);
}

static void v8_builtins(UNUSED_STATE)
{
	const struct code_case cases[] = {
		/* Each pass of a loop that pushes arguments gives a new state, without end. */
		{ BYTES(PUSH_RBP, RSP_TO_RBP),
		  BYTES(JUMP_IF(3), PUSH_RAX, JUMP(-5), CALL_RAX, LEAVE, RET), 0,
		  "rbp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSP_TO_RBP), BYTES(PUSH_RAX, JUMP_IF(-3), CALL_RAX, LEAVE, RET),
		  0, "rbp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSP_TO_RBP, PUSH_RAX, JUMP_IF(-3), CALL_RAX), BYTES(TRAP),
		  RETURNED_TO | HAS_SYMBOL, "rbp+16 rbp=c-16" },
		/* A tail call by a push and a return, after the return address has been dropped. */
		{ BYTES(ADD_RSP(8), PUSH_RBP, RSP_TO_RBP, CALL_RAX),
		  BYTES(RBP_TO_RSP, POP_RBP, LOAD_RCX, PUSH_RCX, RET), RETURNED_TO | HAS_SYMBOL,
		  "rbp+16 rbp=c-16" },
		/* The builtin is entered by a jump, from within the frame that it takes down. */
		{ BYTES(PUSH_RAX, CALL_RAX), BYTES(POP_RBX, RBP_TO_RSP, POP_RBP, RET),
		  RETURNED_TO | HAS_SYMBOL, "rbp+16 rbp=c-16" },
		/* The callee pops its argument, so the stack pointer is not what it was at the
		   call. */
		{ BYTES(PUSH_RBP, RSP_TO_RBP, PUSH_RAX, CALL_RAX),
		  BYTES(RELOAD_RBP, ADD_RSP(8), JUMP_RAX), RETURNED_TO, "rbp+16 rbp=c-16" },
		/* The arguments are dropped from under the return address. */
		{ BYTES(PUSH_RBP, RSP_TO_RBP, CALL_RAX),
		  BYTES(RBP_TO_RSP, POP_RBP, POP_RCX, DROP_RAX_WORDS, PUSH_RCX, RET), RETURNED_TO,
		  "rbp+16 rbp=c-16" },
	};

	cases_run(cases, ARRAY_SIZE(cases));
}

static void generated_code(UNUSED_STATE)
{
	const struct {
		struct span code;
		const char *row;
	} cases[] = {
		{ { 0 }, "rbp+16 rbp=c-16" },
		{ BYTES(NOP, CALL_RAX), "rbp+16 rbp=c-16" },
		{ BYTES(PUSH_RBP, RSP_TO_RBP, NOP), "rsp+8 rbp=same" },
		{ BYTES(RSP_TO_RBP, NOP), "rsp+16 rbp=c-16" },
		/* The JVM's epilogue, which polls for a safepoint after it has popped the frame. */
		{ BYTES(ADD_RSP(16), POP_RBP, JUMP_IF(9), RET), "rsp+32 rbp=c-16" },
		{ BYTES(JUMP_IF(9), RET), "rsp+8 rbp=same" },
	};

	for_each_case(c, cases)
	{
		struct row row;

		if (!frame_edge_row(&arch_x86_64, &c->code, 0, &row))
			frame_record_row(&arch_x86_64, &row);

		scoped_free char *text = row_describe(&row);

		check_text(cases, c, text, c->row);
	}
}

/* The trampoline that Python makes for perf, at each of its instructions. */
static void generated_trampoline(UNUSED_STATE)
{
	const struct {
		struct span code;
		const char *row;
	} cases[] = {
		{ BYTES(SUB_RSP(8), CALL_RAX, ADD_RSP(8), RET), "rsp+8 rbp=same" },
		{ BYTES(CALL_RAX, ADD_RSP(8), RET), "rsp+16 rbp=same" },
		{ BYTES(ADD_RSP(8), RET), "rsp+16 rbp=same" },
		/* After a call that never returns come other functions. */
		{ BYTES(CALL_RAX, RET), "none" },
		{ BYTES(CALL_RAX, PUSH_RBX, POP_RBX, RET), "none" },
		{ BYTES(CALL_RAX, LEAVE, RET), "none" },
	};

	for_each_case(c, cases)
	{
		struct row row;
		scoped_free char *text = generated_frameless_row(&arch_x86_64, &c->code, &row)
						 ? row_describe(&row)
						 : string_format("none");

		check_text(cases, c, text, c->row);
	}
}

/* Each in a block of its own size, so that the sanitizer sees a read past the end. */
static void instruction_that_is_cut_short_is_none(UNUSED_STATE)
{
	uint64_t seed = 1;

	for (int round = 0; round < 50000; round++) {
		uint64_t words[] = { random_next(&seed), random_next(&seed) };
		struct span whole = { (const uint8_t *)words, sizeof(words), 0 };
		struct x86_fields fields;

		if (!x86_fields_read(&whole, 0, round & 1, &fields))
			continue;
		assert_in_range(fields.size, 1, 15);

		size_t size = random_below(&seed, fields.size);
		scoped_free uint8_t *part = memcpy(new_array(uint8_t, size), words, size);

		assert_false(
			x86_fields_read(&(struct span){ part, size, 0 }, 0, round & 1, &fields));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_stage_of_a_frame),
		cmocka_unit_test(frame_pointer_in_general_use_is_not_followed),
		cmocka_unit_test(code_that_never_returns),
		cmocka_unit_test(stack_pointer_kept_in_a_register),
		cmocka_unit_test(a_row_is_reused_only_within_its_frame),
		cmocka_unit_test(v8_builtins),
		cmocka_unit_test(generated_code),
		cmocka_unit_test(generated_trampoline),
		cmocka_unit_test(instruction_that_is_cut_short_is_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
