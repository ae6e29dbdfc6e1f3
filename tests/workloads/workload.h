/*
 * Work that is measured in CPU time, so that load on the machine changes no result. Every workload
 * uses it.
 *
 * Between work_begin() and work_end() a thread is named "working". Tests use that name, and never
 * the unwinder's result, to pick the samples that must show a known chain. work_end() prints "work
 * TID SECONDS", from which a test knows how many samples to expect.
 *
 * This is plain C without any architecture's assembly, so that it builds for every target.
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
/*
 * This makes a system call. Leave some milliseconds between calls, to keep it out of the samples.
 */
bool work_lasted(const struct work *work, double seconds);
void work_end(const struct work *work);

/* Works for that much of this thread's CPU time, as a leaf. */
void spin(double seconds);

/* Returns the number in argv[index], and exits if there is none. */
double argument(char **argv, int index);
