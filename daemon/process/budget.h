/*
 * Budgets for the two resources that all profiled processes share: the profiler's time and its file
 * descriptors.
 *
 * Every step of the profiler is bounded, but a program can provoke the costliest steps again and
 * again. So each process has a token bucket: the time spent on the process is charged to it, and it
 * earns time back with each sample and as the clock advances. Each user other than root has a
 * bucket too, which refills twice as fast. Without that one, a process could fork to get a new
 * budget.
 *
 * These functions are not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct budget {
	uint64_t used;	  /* nanoseconds that were charged and not yet earned back */
	uint64_t updated; /* when `used` was last computed */
};

/* Charges @cost, the time spent on a process of @user until @now, and credits its @samples. */
void budget_charge(struct budget *process, uid_t user, uint64_t now, uint64_t cost,
		   unsigned int samples);
/* Whether the process or its user is over budget. */
bool budget_is_spent(struct budget *process, uid_t user, uint64_t now);

/* Whether one more file may be opened for @user. It @is_needed if a sample has reached it. */
bool budget_may_open(uid_t user, bool is_needed);

/*
 * Counts one more open file for @user. Returns the user's counter, which the caller decrements when
 * it closes the file. The counter stays in place for as long as it is not 0.
 */
int *budget_count_file(uid_t user);

/* Forgets the users who have a full budget and no open files. */
void budgets_sweep(uint64_t now);
