/* What happens at the limits of a recording: budgets, and the I/O helper. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "daemon/base/clock.h"
#include "daemon/os/io_helper.h"
#include "daemon/process/budget.h"
#include "tests/support/unit.h"

#define ROOT 0
#define START (1000 * SECOND)

static void ordinary_samples_stay_within_budget(UNUSED_STATE)
{
	struct budget process = { 0 };

	/* Ten seconds of work within one second of the clock, which several threads can do. */
	for (uint64_t i = 0; i < 100000; i++)
		budget_charge(&process, 1000, START + i * SECOND / 100000, MILLISECOND / 10, 1);
	assert_false(budget_is_spent(&process, 1000, START + SECOND));
}

static void a_costly_process_is_cut_off_alone_and_recovers(UNUSED_STATE)
{
	const uid_t users[] = { ROOT, 1001 };

	for_each_case(user, users)
	{
		struct budget costly = { 0 }, sibling = { 0 };
		uint64_t now = START, spent = 0;

		for (; now < START + 1000 * SECOND; now += SECOND / 2) {
			assert_false(budget_is_spent(&sibling, *user, now));
			if (budget_is_spent(&costly, *user, now))
				continue;
			budget_charge(&costly, *user, now + SECOND / 2, SECOND / 2, 1);
			spent += SECOND / 2;
		}
		assert_in_range(spent, 50 * SECOND, 53 * SECOND);
		assert_false(budget_is_spent(&costly, *user, now + 20 * SECOND));
	}
}

static void new_processes_do_not_renew_a_users_budget(UNUSED_STATE)
{
	for (int i = 0; i < 8; i++)
		budget_charge(&(struct budget){ 0 }, 1002, START, SECOND / 2, 1);
	assert_true(budget_is_spent(&(struct budget){ 0 }, 1002, START));
	assert_false(budget_is_spent(&(struct budget){ 0 }, 1003, START));
	assert_false(budget_is_spent(&(struct budget){ 0 }, ROOT, START));
}

static int files_open_while_allowed(uid_t user, bool is_needed)
{
	int count = 0;

	for (; budget_may_open(user, is_needed); count++) {
		assert_true(dup(STDERR_FILENO) >= 0);
		budget_count_file(user);
	}
	return count;
}

static void one_user_cannot_take_all_descriptors(UNUSED_STATE)
{
	struct rlimit files, few;

	close_range(STDERR_FILENO + 1, ~0U, 0); /* a shell may have left some open */
	getrlimit(RLIMIT_NOFILE, &files);
	few = (struct rlimit){ 512, files.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
	assert_in_range(files_open_while_allowed(1004, false), 100, 128);
	assert_int_equal(files_open_while_allowed(1004, true), 128);
	assert_int_equal(files_open_while_allowed(1005, true), 32);
	assert_int_equal(files_open_while_allowed(ROOT, true), 512 - 256 - 32 - 64);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	setrlimit(RLIMIT_NOFILE, &files);
}

/* Answers with the next byte of the pipe. */
static void byte_await(const void *request, int pipe, struct io_answer *answer)
{
	(void)request;
	if (read(pipe, array_extend(&answer->bytes, 1), 1) != 1)
		answer->bytes.count = 0;
}
IO_FUNCTION_REGISTER(byte_await);

static int byte_ask(int pipe, struct io_client client, bool keeps)
{
	scoped_answer(answer);

	if (!io_request_run(&(struct io_request){ byte_await, IO_ARGUMENT(client), pipe, client,
						  .accepts_late_answer = keeps },
			    &answer))
		return -1;
	return answer.bytes.count ? answer.bytes.items[0] : 0;
}

static void stuck_requests_are_abandoned_up_to_a_limit_for_each_user(UNUSED_STATE)
{
	int silent[2], ready[2];

	assert_int_equal(pipe2(silent, O_CLOEXEC) | pipe2(ready, O_CLOEXEC) | io_helper_start(), 0);
	assert_int_equal(write(ready[1], "abc", 3), 3);
	for (pid_t tid = 1; tid <= 4; tid++) {
		assert_int_equal(byte_ask(silent[0], (struct io_client){ tid, 1000 }, false), -1);
		/* That task is now refused at once, even a request that would be quick. */
		assert_int_equal(byte_ask(ready[0], (struct io_client){ tid, 1001 }, false), -1);
	}
	assert_int_equal(byte_ask(ready[0], (struct io_client){ 5, 1000 }, false), -1);
	assert_int_equal(byte_ask(ready[0], (struct io_client){ 6, 1001 }, false), 'a');

	/* Once the stuck requests have finished, the user is served again. */
	assert_int_equal(write(silent[1], "....", 4), 4);
	while (byte_ask(ready[0], (struct io_client){ 1, 1000 }, false) != 'b')
		usleep(1000);
}

static void a_late_answer_serves_the_next_try(UNUSED_STATE)
{
	const struct io_client client = { 7, 1002 };
	int slow[2], byte;

	assert_int_equal(pipe2(slow, O_CLOEXEC) | io_helper_start(), 0);
	assert_int_equal(byte_ask(slow[0], client, true), -1);
	assert_int_equal(write(slow[1], "xy", 2), 2);
	while ((byte = byte_ask(slow[0], client, true)) < 0)
		usleep(1000);
	assert_int_equal(byte, 'x');
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_samples_stay_within_budget),
		cmocka_unit_test(a_costly_process_is_cut_off_alone_and_recovers),
		cmocka_unit_test(new_processes_do_not_renew_a_users_budget),
		cmocka_unit_test(one_user_cannot_take_all_descriptors),
		cmocka_unit_test(stuck_requests_are_abandoned_up_to_a_limit_for_each_user),
		cmocka_unit_test(a_late_answer_serves_the_next_try),
	};

	if (argc > 1 && !strcmp(argv[1], IO_HELPER_COMMAND))
		return io_helper_main(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
