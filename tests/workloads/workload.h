/*
 * What every workload shares: work that is measured in CPU time, so that load on the machine
 * changes no result.
 *
 * Between work_begin() and work_end() a thread is named "working". Tests pick the samples that
 * must show a known chain by that name, never by what the unwinder made of them. work_end()
 * prints "work TID SECONDS", from which a test knows how many samples are due.
 *
 * Plain C with no assembly of any one architecture, for every compiler and target.
 */
#pragma once

#include <stdbool.h>

/* A function that keeps its name and its frame: never inlined, cloned or merged. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

/* Placed after a call, keeps it from becoming a jump. */
#define no_tail_call() __asm__ volatile("" ::: "memory")

struct work {
	double start;
	char thread_name[16];
};

void work_begin(struct work *work);
/* A system call: leave some milliseconds between two, to keep it out of the samples. */
bool work_lasted(const struct work *work, double seconds);
void work_end(const struct work *work);

/* Works for that much of this thread's CPU time, as a leaf. */
void spin(double seconds);

/* The number in argv[index]; exits if there is none. */
double argument(char **argv, int index);
