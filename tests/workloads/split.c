/* split SECONDS: shares its time 70/20/10 among three functions. */
#include "workload.h"

#define SHARE(name, fraction)                                                                      \
	FRAME void name(double seconds)                                                            \
	{                                                                                          \
		spin((fraction)*seconds);                                                          \
		no_tail_call();                                                                    \
	}

SHARE(seventy, 0.7)
SHARE(twenty, 0.2)
SHARE(ten, 0.1)

int main(int argc, char **argv)
{
	double seconds = argument(argv, 1);

	seventy(seconds);
	twenty(seconds);
	ten(seconds);
	return 0;
}
