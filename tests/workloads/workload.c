#include "workload.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void work_begin(struct work *work)
{
	prctl(PR_GET_NAME, work->thread_name);
	work->start = thread_seconds();
	prctl(PR_SET_NAME, "working");
}

bool work_lasted(const struct work *work, double seconds)
{
	return thread_seconds() - work->start >= seconds;
}

void work_end(const struct work *work)
{
	prctl(PR_SET_NAME, work->thread_name);

	double seconds = thread_seconds() - work->start;

	dprintf(STDOUT_FILENO, "work %ld %f\n", syscall(SYS_gettid), seconds);
}

FRAME void spin(double seconds)
{
	struct work work;
	unsigned int state = 1;
	/*
	 * The clock is read about every ten milliseconds, or more often if all the work is shorter.
	 */
	int rounds = seconds < 0.01 ? 1 << 19 : 1 << 23;

	work_begin(&work);
	do {
		for (int i = 0; i < rounds; i++) {
			state = state * 1664525 + 1013904223;
			__asm__ volatile("" : "+r"(state));
		}
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}

double argument(char **argv, int index)
{
	for (int i = 1; i <= index; i++)
		if (!argv[i])
			errx(2, "argument %d is missing; see the workload's first comment", i);
	return strtod(argv[index], NULL);
}
