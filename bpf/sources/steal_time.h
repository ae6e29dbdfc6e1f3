/*
 * Tells which ticks of a sampling timer fell in steal time.
 *
 * The timer runs on the wall clock. In a virtual machine it also expires while the hypervisor gives
 * the CPU to someone else, which is no task's CPU time. Such a tick arrives late. A tick is also
 * late if interrupts were off, which is the task's own time. So late ticks count as stolen only as
 * far as the scheduler's sum of steal time accounts for them.
 *
 * This is plain C, so that a unit test can run it against a simulated hypervisor.
 */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

/* On a virtual CPU that is running, a timer's interrupt arrives sooner than this. */
#define LATE_NANOSECONDS 30000
/* Steal time that differs from the missing ticks by more than this many periods is forgotten. */
#define MAX_BALANCE_PERIODS 8

/* One for each timer. Starts as zeros. */
struct steal_state {
	uint64_t total;	 /* the scheduler's sum at the last tick */
	long balance;	 /* the steal time that no missing tick stands for yet */
	uint64_t pauses; /* what late ticks have shown since that sum changed */
	bool has_ticked;
};

/*
 * Call it for every tick that interrupts a task. The @unseen ticks since the last call fell into
 * idle time. Steal time that no late tick has shown is divided evenly between them and this one.
 * All times are nanoseconds.
 */
static inline bool tick_was_stolen(struct steal_state *steal, uint64_t total, uint64_t unseen,
				   uint64_t lateness, uint64_t period)
{
	long limit = (long)period * MAX_BALANCE_PERIODS;

	/* Steal time from before the first tick is ignored. */
	if (!steal->has_ticked)
		*steal = (struct steal_state){ .total = total, .has_ticked = true };
	/* Until the scheduler's sum has caught up, the balance may be low by a whole pause. */
	if (total != steal->total) {
		uint64_t added = total - steal->total;

		if (added > steal->pauses)
			added = steal->pauses + (added - steal->pauses) / (unseen + 1);
		steal->balance += (long)added;
		steal->total = total;
		steal->pauses = 0;
		if (steal->balance < -limit)
			steal->balance = -limit;
	}

	bool stolen = lateness > LATE_NANOSECONDS && steal->balance > 0;

	/* On average, a tick expires in the middle of a pause. */
	steal->pauses += 2 * lateness;
	/* The kernel itself passes over the ticks that expired while this one was late. */
	steal->balance -= (long)((lateness / period + stolen) * period);
	if (steal->balance > limit)
		steal->balance = limit;
	return stolen;
}
