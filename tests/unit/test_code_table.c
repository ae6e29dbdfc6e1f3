/* How the code of interpreted processes is shared, forgotten and limited. */
#include "daemon/runtimes/code_table.h"
#include "tests/support/unit.h"

#define CODE_SIZE (64 << 10)

static void code_add(struct code_table *table, uint64_t salt, uint64_t key, const char *name)
{
	struct runtime_code *code = allocated(calloc(1, CODE_SIZE));

	code->function = runtime_function_get("python", name, "file.py", 1);
	code_table_add(table, salt, key, code);
}

static void processes_share_equal_functions(UNUSED_STATE)
{
	struct code_table first = { 0 }, second = { 0 };

	code_add(&first, 1, 10, "same");
	code_add(&second, 2, 20, "same");
	code_add(&second, 2, 21, "other");
	assert_ptr_equal(code_table_find(&first, 10)->function,
			 code_table_find(&second, 20)->function);
	assert_null(code_table_find(&first, 20));
	code_table_deinit(&first);
	assert_string_equal(code_table_find(&second, 20)->function->name, "same");
	assert_string_equal(code_table_find(&second, 21)->function->name, "other");
	code_table_deinit(&second);
	assert_int_equal(runtime_functions_bytes(), 0);
}

static void only_the_last_two_salts_are_kept(UNUSED_STATE)
{
	scoped(code_table_deinit) struct code_table table = { 0 };

	code_add(&table, 1, 10, "a");
	code_add(&table, 2, 20, "b");
	code_add(&table, 1, 11, "late");
	assert_non_null(code_table_find(&table, 10));
	assert_non_null(code_table_find(&table, 11));
	code_add(&table, 3, 30, "c");
	assert_null(code_table_find(&table, 10));
	assert_null(code_table_find(&table, 11));
	assert_non_null(code_table_find(&table, 20));
	assert_non_null(code_table_find(&table, 30));
}

/* Returns how many bytes of code the table has taken before it refused any. */
static size_t table_fill(struct code_table *table)
{
	uint64_t key = 0;

	do
		code_add(table, 1, ++key, "f");
	while (code_table_find(table, key));
	return (key - 1) * CODE_SIZE;
}

static void one_process_is_limited(UNUSED_STATE)
{
	scoped(code_table_deinit) struct code_table table = { 0 };

	assert_in_range(table_fill(&table), CODE_RENEWAL_BYTES, 2 * CODE_RENEWAL_BYTES + CODE_SIZE);
	assert_true(code_table_needs_renewal(&table));
	code_add(&table, 2, UINT64_MAX, "renewed");
	assert_non_null(code_table_find(&table, UINT64_MAX));
	assert_false(code_table_needs_renewal(&table));
}

static void all_processes_are_limited(UNUSED_STATE)
{
	struct code_table tables[MAX_CODE_BYTES / CODE_RENEWAL_BYTES] = { 0 };
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		total += table_fill(&tables[i]);
	assert_in_range(total, MAX_CODE_BYTES / 2, MAX_CODE_BYTES + CODE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		code_table_deinit(&tables[i]);
	assert_true(table_fill(&tables[0]) >= CODE_RENEWAL_BYTES);
	code_table_deinit(&tables[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_share_equal_functions),
		cmocka_unit_test(only_the_last_two_salts_are_kept),
		cmocka_unit_test(one_process_is_limited),
		cmocka_unit_test(all_processes_are_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
