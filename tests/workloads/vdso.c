/* vdso SECONDS: spends its time in the vDSO, reading the clock. */
#include <time.h>

#include "workload.h"

FRAME void read_clock(double seconds)
{
	struct timespec now;
	struct work work;

	work_begin(&work);
	do {
		for (int i = 0; i < 200000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}

int main(int argc, char **argv)
{
	read_clock(argument(argv, 1));
	return 0;
}
