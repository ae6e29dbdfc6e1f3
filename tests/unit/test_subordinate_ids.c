/* A user's range of subordinate ids has one budget, and not one for each id. */
#include <sched.h>
#include <sys/mount.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/process/budget.h"
#include "tests/support/unit.h"

#define NOW (1000 * SECOND)

/* The file is replaced only in a private mount namespace. */
static bool subuid_replace(const char *text)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("etc", "/etc", "tmpfs", 0, NULL) < 0)
		return false;

	scoped(file_drop) FILE *file = fopen("/etc/subuid", "we");

	return file && fputs(text, file) >= 0;
}

static bool is_spent(uid_t user)
{
	return budget_is_spent(&(struct budget){ 0 }, user, NOW);
}

static void a_range_has_one_budget(UNUSED_STATE)
{
	if (!subuid_replace("bob:165536:65536\nbad\n\nwide:0:9999999\nann:100000:65536")) {
		print_message("a mount namespace needs root\n");
		skip();
	}
	for (uid_t user = 100001; user <= 100005; user++)
		budget_charge(&(struct budget){ 0 }, user, NOW, SECOND, 0);
	assert_true(is_spent(100000) && is_spent(165535));
	assert_false(is_spent(99999) || is_spent(165536) || is_spent(1000) || is_spent(0));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_range_has_one_budget) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
