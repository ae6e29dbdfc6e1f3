/*
 * A steady load with a spike, which a profile without times would blur into the load.
 *
 * spikes SECONDS: works for 1 ms at a time in `steady`, with sleeps of 4 ms between. After one
 * second, and every three seconds from then on, it works for 300 ms without a pause in `spike`.
 */
#include <time.h>
#include <unistd.h>

#include "workload.h"

static double seconds_of(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void work_for(double seconds)
{
	double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds;

	while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (volatile int i = 0; i < 50000; i++)
			;
	}
}

FRAME void steady(void)
{
	work_for(0.001);
}

FRAME void spike(void)
{
	work_for(0.3);
}

int main(int argc, char **argv)
{
	double start = seconds_of(CLOCK_MONOTONIC), next = start + 1;
	double end = start + argument(argv, 1);

	while (seconds_of(CLOCK_MONOTONIC) < end) {
		if (seconds_of(CLOCK_MONOTONIC) >= next) {
			spike();
			next += 3;
		}
		steady();
		usleep(4000);
	}
	return 0;
}
