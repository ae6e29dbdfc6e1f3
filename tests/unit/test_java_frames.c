/* The states of a JVM's frame, and the changes of a JVM, that live tests meet only by chance. */
#include "daemon/base/clock.h"
#include "daemon/runtimes/hotspot/frame_shape.h"
#include "daemon/runtimes/hotspot/lifetime.h"
#include "tests/support/unit.h"

#define CODE 0x10000
#define FRAME_SIZE 48
#define WINDOW_SIZE 64

#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define POP_RAX 0x58
#define SUB_RSP 0x48, 0x83, 0xec, FRAME_SIZE - 16
#define ADD_RSP 0x48, 0x83, 0xc4, FRAME_SIZE - 16
#define POLL 0x49, 0x3b, 0x67, 0x28, 0x77, 0x01
#define RET 0xc3
#define CALL_RAX 0xff, 0xd0
#define JUMP_AWAY 0xe9, 0, 0, 0x10, 0
#define NOP 0x90

/* Each case gives the distance from the stack pointer to the caller's. */
static void each_state_of_a_compiled_frame(UNUSED_STATE)
{
	const struct {
		uint32_t offset, nops_before;
		struct span code;
		int32_t distance;
	} cases[] = {
		{ 0, 0, BYTES(PUSH_RBP, SUB_RSP), 8 },
		{ 7, 0, BYTES(PUSH_RBP, SUB_RSP), 8 },
		{ 8, 0, BYTES(SUB_RSP), 16 },
		{ 100, 0, BYTES(CALL_RAX), FRAME_SIZE },
		{ 100, 0, BYTES(POP_RAX, CALL_RAX), FRAME_SIZE + 8 },
		{ 100, 0, BYTES(ADD_RSP, POP_RBP, POLL, RET), FRAME_SIZE },
		{ 100, 0, BYTES(POP_RBP, POLL, RET), 16 },
		{ 100, 0, BYTES(POLL, RET), 8 },
		{ 100, 0, BYTES(POP_RBP, JUMP_AWAY), 16 },
		/* The sampled bytes end within the epilogue. */
		{ 100, WINDOW_SIZE - 4, BYTES(ADD_RSP), FRAME_SIZE },
		{ 100, WINDOW_SIZE - 5, BYTES(ADD_RSP, POP_RBP), FRAME_SIZE },
	};
	const struct jvm_blob blob = { CODE - 100,
				       CODE + 1000,
				       CODE,
				       .kind = BLOB_COMPILED,
				       .frame_size = FRAME_SIZE,
				       .frame_complete = 12,
				       .method = 1,
				       .verified_entry = CODE };

	for_each_case(item, cases)
	{
		uint8_t bytes[WINDOW_SIZE];

		memset(bytes, NOP, sizeof(bytes));
		memcpy(bytes + item->nops_before, item->code.data, item->code.size);

		struct frame_shape shape = frame_shape_find(
			&arch_x86_64, &blob,
			&(struct span){ bytes, sizeof(bytes), CODE + item->offset });

		assert_int_not_equal(shape.kind, SHAPE_UNKNOWN);
		assert_int_equal(shape.kind == SHAPE_EXACT ? shape.exit.sp.offset
							   : FRAME_SIZE + shape.pushed,
				 item->distance);
	}
}

static uint64_t at(unsigned int milliseconds)
{
	return MINUTE + milliseconds * MILLISECOND;
}

/* Returns the presence of an object that this request is the first to read. */
static struct presence check(struct jvm_history *history, unsigned int time,
			     struct jvm_counters counters)
{
	struct read_time read = { at(time), at(time) + 1 };

	assert_true(history_update(history, &counters, read));
	return presence_new(read);
}

static bool is_trusted(struct presence *presence, const struct jvm_history *history,
		       enum object_kind kind, unsigned int time)
{
	return presence_is_current(presence, history, kind, at(time)) &&
	       presence_covers(presence, history, kind, at(time));
}

static void a_collection_casts_doubt_on_what_is_read_after_it(UNUSED_STATE)
{
	struct jvm_history history = { 0 };
	struct presence calm = check(&history, 100, (struct jvm_counters){ .frees = 1 });

	assert_true(is_trusted(&calm, &history, OBJECT_CODE, 50));
	assert_true(is_trusted(&calm, &history, OBJECT_METHOD, 50));

	struct presence late =
		check(&history, 200, (struct jvm_counters){ .cycles = 1, .frees = 1 });

	assert_true(is_trusted(&late, &history, OBJECT_METHOD, 150));
	assert_true(is_trusted(&late, &history, OBJECT_CODE, 150));

	/* A concurrent collection frees its code some time after its start. */
	late = check(&history, 300, (struct jvm_counters){ .cycles = 1, .unloads = 1, .frees = 2 });
	assert_false(is_trusted(&late, &history, OBJECT_METHOD, 150));
	assert_false(is_trusted(&late, &history, OBJECT_CODE, 150));
	assert_true(is_trusted(&late, &history, OBJECT_CODE, 250));
}

static void only_what_ran_is_kept_without_another_read(UNUSED_STATE)
{
	struct jvm_history history = { 0 };
	struct presence ran = check(&history, 100, (struct jvm_counters){ 0 }), guessed = ran;

	presence_confirm(&ran, at(50));
	check(&history, 200, (struct jvm_counters){ 0 });
	assert_true(is_trusted(&ran, &history, OBJECT_CODE, 150));
	assert_false(is_trusted(&guessed, &history, OBJECT_CODE, 150));
	assert_false(is_trusted(&ran, &history, OBJECT_CODE, 250));
	check(&history, 300, (struct jvm_counters){ .frees = 1 });
	assert_false(is_trusted(&ran, &history, OBJECT_CODE, 250));
}

static void the_sweeper_is_quick_only_in_a_tight_cache(UNUSED_STATE)
{
	struct jvm_history history = { .has_sweeper = true };
	struct presence read = check(&history, 2000, (struct jvm_counters){ .frees = 1 });

	assert_true(is_trusted(&read, &history, OBJECT_CODE, 1500));
	assert_false(is_trusted(&read, &history, OBJECT_CODE, 500));
	read = check(&history, 2100, (struct jvm_counters){ .frees = 2, .is_cache_tight = true });
	assert_false(is_trusted(&read, &history, OBJECT_CODE, 2050));
}

static void another_jvm_with_the_same_pid_is_refused(UNUSED_STATE)
{
	struct jvm_history history = { 0 };

	check(&history, 0, (struct jvm_counters){ .start_time = 0 });
	check(&history, 1, (struct jvm_counters){ .start_time = 7 });
	assert_false(history_update(&history, &(struct jvm_counters){ .start_time = 8 },
				    (struct read_time){ at(2), at(2) }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_state_of_a_compiled_frame),
		cmocka_unit_test(a_collection_casts_doubt_on_what_is_read_after_it),
		cmocka_unit_test(only_what_ran_is_kept_without_another_read),
		cmocka_unit_test(the_sweeper_is_quick_only_in_a_tight_cache),
		cmocka_unit_test(another_jvm_with_the_same_pid_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
