/* Has a loop with an inlined call, a real call, a switch, a cold part and a clone. */
#include <stdio.h>
#include <stdlib.h>

#include "mix.h"

static __attribute__((noinline)) unsigned long scale(unsigned long value, unsigned long by)
{
	for (unsigned long i = 0; i < by; i++)
		value = value * 31 + value / (i + 3);
	return value;
}

__attribute__((noinline, cold)) void complain(unsigned long value)
{
	fprintf(stderr, "unlucky: %lu %f\n", value, (double)value * 1.2345678);
}

__attribute__((noinline)) unsigned long choose(unsigned long value)
{
	switch (value % 8) {
	case 0:
		return value + 0x12345678;
	case 1:
		return value * 3;
	case 2:
		return value >> 2;
	case 3:
		return value - 9;
	case 4:
		return value ^ 77;
	case 5:
		return (unsigned long)rand();
	default:
		return value;
	}
}

__attribute__((noinline)) unsigned long crunch(unsigned long rounds)
{
	unsigned long sum = 1;

	for (unsigned long i = 0; i < rounds; i++) {
		sum += mix(sum + i);	      /* the line that inlines */
		sum += sum % (i + 7);	      /* the plain line */
		sum += choose(scale(sum, 2)); /* the line that calls */
		if (sum == 12345) {
			complain(sum);
			sum = (unsigned long)rand();
		}
	}
	return sum;
}

int main(int argc, char **argv)
{
	return crunch(strtoul(argv[argc - 1], NULL, 10)) == 42;
}
