/*
 * twin SECONDS, or a library with -DLIBRARY. Builds with different -DNAME and -DFRAME_SIZE have
 * their code at the same addresses, so that taking one for another gives a wrong name and caller.
 */
#include "workload.h"

#ifndef NAME
#define NAME alpha
#define FRAME_SIZE 256
#endif

/* This and enter() refer to no data, so they run wherever their bytes are put. */
static FRAME void NAME(void (*work)(double), double seconds)
{
	char frame[FRAME_SIZE];

	work(seconds);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

FRAME void enter(void (*work)(double), double seconds)
{
	NAME(work, seconds);
	no_tail_call();
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
	enter(spin, argument(argv, 1));
	return 0;
}
#endif
