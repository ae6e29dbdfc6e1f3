/* later SECONDS: a call chain with an inlined, a static and an exported function. */
#include "../workload.h"

static FRAME void hidden(double seconds)
{
	spin(seconds); /* in hidden */
	no_tail_call();
}

static inline __attribute__((always_inline)) void inlined(double seconds)
{
	hidden(seconds); /* in inlined */
	no_tail_call();
}

FRAME void exported(double seconds)
{
	inlined(seconds); /* in exported */
	no_tail_call();
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
	exported(argument(argv, 1));
	return 0;
}
#endif
