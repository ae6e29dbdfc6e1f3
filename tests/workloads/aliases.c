/* aliases SECONDS: one function under the kinds of name that glibc gives to one. */
#include "workload.h"

FRAME void __libc_transfer(double seconds)
{
	spin(seconds);
	no_tail_call();
}

void __transfer(double seconds) __attribute__((alias("__libc_transfer")));
void transfer(double seconds) __attribute__((weak, alias("__libc_transfer")));
static void __GI_transfer(double seconds) __attribute__((used, alias("__libc_transfer")));

int main(int argc, char **argv)
{
	__transfer(argument(argv, 1));
	return 0;
}
