/* chain SECONDS: the plainest call chain. */
#include "workload.h"

FRAME void inner(double seconds)
{
	spin(seconds);
	no_tail_call();
}

FRAME void outer(double seconds)
{
	inner(seconds);
	no_tail_call();
}

int main(int argc, char **argv)
{
	outer(argument(argv, 1));
	return 0;
}
