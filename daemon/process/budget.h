/*
 * Rations what all profiles depend on: the time of capture, and descriptors.
 *
 * Each step of ours is bounded, but a program can ask for the costliest ones again and again. So a
 * process runs up a debt with the time that it costs us, and pays it off with its samples and as
 * the clock goes on. So does its user, at twice the rate, or a fork would wipe the slate. Root's
 * processes answer only for themselves.
 *
 * Not for use by several threads at once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct budget {
	uint64_t owed, time;
};

/* @cost is the time that work for a process of @user took until @now, with that many @samples. */
void budget_charge(struct budget *process, uid_t user, uint64_t now, uint64_t cost,
		   unsigned int samples);
bool budget_is_spent(struct budget *process, uid_t user, uint64_t now);

/* Whether one more file may be opened for @user. It @is_needed if a sample has reached it. */
bool budget_may_open(uid_t user, bool is_needed);
void budget_count_files(uid_t user, int more);

/* Forgets the users who owe and hold nothing. */
void budgets_sweep(uint64_t now);
