/* cold SECONDS: works on a path that the compiler takes to be rare, and moves out of line. */
#include "workload.h"

FRAME __attribute__((cold)) void rare(double seconds)
{
	spin(seconds);
	no_tail_call();
}

FRAME void usual(double seconds)
{
	char frame[100];

	if (__builtin_expect(seconds > 0, 0)) {
		rare(seconds);
		rare(0);
	}
	__asm__ volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char **argv)
{
	usual(argument(argv, 1));
	return 0;
}
