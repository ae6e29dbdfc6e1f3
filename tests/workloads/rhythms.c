/*
 * Periodic programs, with which a sampler can fall into step.
 *
 * rhythms loop HZ SECONDS: spends the first quarter of each period of the wall clock in `first`.
 * rhythms faults TURNS: takes 25 page faults in `first` and 75 in `second`, in turn.
 * rhythms naps COUNT: sleeps for 0.1 s, and then works for 2 ms.
 * rhythms burst: takes 1,000 page faults slowly in `first`, and then 40,000 at once in `second`.
 */
#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static volatile char *next_page;
static long page_size;

static inline __attribute__((always_inline)) bool in_first_quarter(long turn)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * 1000000000 + now.tv_nsec) % turn < turn / 4;
}

static inline __attribute__((always_inline)) void pages_touch(int count)
{
	for (; count; count--, next_page += page_size)
		*next_page = 1;
}

FRAME void first(long turn, int pages)
{
	pages_touch(pages);
	while (turn && in_first_quarter(turn))
		;
}

FRAME void second(long turn, int pages)
{
	pages_touch(pages);
	while (turn && !in_first_quarter(turn))
		;
}

int main(int argc, char **argv)
{
	page_size = getpagesize();

	size_t size = 41000 * page_size;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct work work;

	if (memory == MAP_FAILED || argc < 2)
		errx(1, "no memory, or no argument");
	madvise(memory, size, MADV_NOHUGEPAGE);
	next_page = memory;
	work_begin(&work);
	if (!strcmp(argv[1], "loop")) {
		long turn = (long)(1e9 / argument(argv, 2));

		while (!work_lasted(&work, argument(argv, 3)))
			first(turn, 0), second(turn, 0);
	} else if (!strcmp(argv[1], "faults")) {
		for (int turns = (int)argument(argv, 2); turns; turns--)
			first(0, 25), second(0, 75);
	} else if (!strcmp(argv[1], "naps")) {
		for (int naps = (int)argument(argv, 2); naps; naps--)
			usleep(100000), spin(0.002);
	} else {
		for (int i = 0; i < 100; i++)
			first(0, 10), usleep(2000);
		second(0, 40000);
	}
	work_end(&work);
	return 0;
}
