/*
 * hits ROUNDS [CHILDREN]: in each round, rare() fires every kind of event once and common() three
 * times. The size that they pass is 1000 for rare(), and 10 for common(). With CHILDREN, that many
 * children do the rounds too. If ROUNDS is 0, it reads the number from each line of stdin.
 *
 * hits tight SECONDS: calls probed() as fast as it can, for that much CPU time.
 */
#define _SDT_HAS_SEMAPHORES 1

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workload.h"

volatile unsigned short shop_order_semaphore __attribute__((section(".probes")));

static int sink;
static char bytes[1000];

FRAME long probed(long unused, long size)
{
	no_tail_call();
	return size;
}

static inline __attribute__((always_inline)) void fire(long size)
{
	volatile int in_memory = (int)size;

	if (write(sink, bytes, probed(0, size)) < 0)
		exit(1);
	if (shop_order_semaphore)
		STAP_PROBE3(shop, order, size, in_memory, -1);
	no_tail_call();
}

FRAME void rare(void)
{
	fire(sizeof(bytes));
}

FRAME void common(long size)
{
	fire(size);
}

FRAME void rounds_do(long rounds, int children)
{
	while (children && fork())
		children--;
	for (long i = 0; i < 4 * rounds; i++) {
		if (i % 4)
			common(10);
		else
			rare();
	}
	if (children)
		_exit(0);
	while (wait(NULL) > 0)
		;
}

FRAME void tight(double seconds)
{
	struct work work;

	work_begin(&work);
	while (!work_lasted(&work, seconds)) {
		for (int i = 0; i < 10000; i++)
			probed(0, i);
	}
	work_end(&work);
}

int main(int argc, char **argv)
{
	int children = argc > 2 ? (int)argument(argv, 2) : 0;
	char line[32];

	sink = open("/dev/null", O_WRONLY);
	if (argc > 1 && !strcmp(argv[1], "tight")) {
		tight(argument(argv, 2));
	} else if (argument(argv, 1) > 0) {
		rounds_do((long)argument(argv, 1), children);
	} else {
		while (fgets(line, sizeof(line), stdin))
			rounds_do(strtol(line, NULL, 10), children);
	}
	return 0;
}
