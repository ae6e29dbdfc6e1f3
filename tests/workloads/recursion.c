/* recursion SECONDS DEPTH: works below DEPTH frames of one function. */
#include "workload.h"

FRAME void descend(int depth, double seconds)
{
	if (depth > 1)
		descend(depth - 1, seconds);
	else
		spin(seconds);
	no_tail_call();
}

int main(int argc, char **argv)
{
	descend((int)argument(argv, 2), argument(argv, 1));
	return 0;
}
