/*
 * noreturn SECONDS: a call that is its function's last instruction, so that the return address
 * lies outside the caller. Built with -falign-functions=1, it is the start of another function.
 */
#include <stdlib.h>

#include "workload.h"

FRAME _Noreturn void never_returns(double seconds)
{
	spin(seconds);
	exit(0);
}

FRAME _Noreturn void ends_in_a_call(double seconds)
{
	never_returns(seconds);
}

FRAME int innocent_neighbour(void)
{
	return 1;
}

int main(int argc, char **argv)
{
	ends_in_a_call(argument(argv, 1));
}
