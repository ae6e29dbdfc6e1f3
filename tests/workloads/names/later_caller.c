/* later_caller SECONDS: calls later.c when that is built as a library. */
#include "../workload.h"

void exported(double seconds);

int main(int argc, char **argv)
{
	exported(argument(argv, 1));
	return 0;
}
