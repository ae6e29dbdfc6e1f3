/*
 * stale_record SECONDS: works in a function that uses x86-64's frame pointer for data, next to
 * which lies an old return address.
 */
#include "workload.h"

static void *data[2];

FRAME void leave_address(void)
{
	data[1] = __builtin_return_address(0);
}

FRAME void long_gone(void)
{
	leave_address();
	no_tail_call();
}

FRAME void count_down(long count)
{
	__asm__ volatile("mov %1, %%rbp; 1: dec %0; jnz 1b" : "+r"(count) : "r"(data) : "rbp");
}

int main(int argc, char **argv)
{
	struct work work;

	long_gone();
	work_begin(&work);
	while (!work_lasted(&work, argument(argv, 1)))
		count_down(10000000);
	work_end(&work);
	return 0;
}
