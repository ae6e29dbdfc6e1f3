/* far SECONDS: the chain of chain.c, with one function in a section that can be put elsewhere. */
#include "workload.h"

FRAME __attribute__((section("far"))) void inner(double seconds)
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
