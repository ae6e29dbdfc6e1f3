/* callback SECONDS: works in a function that libc's qsort calls. */
#include <stdlib.h>

#include "workload.h"

FRAME int compare(const void *left, const void *right)
{
	spin(*(const double *)left);
	return 0;
}

int main(int argc, char **argv)
{
	/* Two elements take one comparison, at a known depth. */
	double seconds[] = { argument(argv, 1), argument(argv, 1) };

	qsort(seconds, 2, sizeof(*seconds), compare);
	return 0;
}
