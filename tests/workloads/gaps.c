/* gaps: watches the clock below 6 KB of stack, and prints the median pause in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PAUSES 4000
#define SHORTEST_PAUSE 1000

static long pauses[PAUSES];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
	return (*(const long *)left > *(const long *)right) -
	       (*(const long *)left < *(const long *)right);
}

int main(void)
{
	char padding[6 << 10] = { 0 };

	__asm__ volatile("" : : "r"(padding) : "memory");
	for (long count = 0, before = now(); count < PAUSES;) {
		long after = now();

		if (after - before >= SHORTEST_PAUSE)
			pauses[count++] = after - before;
		before = after;
	}
	qsort(pauses, PAUSES, sizeof(pauses[0]), compare);
	printf("%ld\n", pauses[PAUSES / 2]);
	return 0;
}
