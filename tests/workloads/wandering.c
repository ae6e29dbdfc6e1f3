/* wandering SECONDS DEPTH: works below DEPTH frames, by a different path every time. */
#include <stdlib.h>

#include "workload.h"

#define SLICE 0.0005

static unsigned int seed;

FRAME void left(int depth);
FRAME void right(int depth);

static inline __attribute__((always_inline)) void go_on(int depth)
{
	if (!depth)
		spin(SLICE);
	else if (rand_r(&seed) & 256)
		left(depth - 1);
	else
		right(depth - 1);
}

FRAME void left(int depth)
{
	go_on(depth);
	no_tail_call();
}

FRAME void right(int depth)
{
	go_on(depth);
	no_tail_call();
	no_tail_call();
}

int main(int argc, char **argv)
{
	for (long slices = (long)(argument(argv, 1) / SLICE); slices > 0; slices--)
		left((int)argument(argv, 2));
	return 0;
}
