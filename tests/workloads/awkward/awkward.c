/* awkward SECONDS CASE [ARGUMENT]...: things that any user may do, and a profiler must survive. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../scenario.h"

#define PAGE 4096L
/* This is long enough for the profiler to look, and for another program to start meanwhile. */
#define HOLD_SECONDS 2

typedef void entry_function(void (*work)(double), double seconds);

static entry_function *load(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW), *function = library ? dlsym(library, name) : NULL;

	if (!function)
		errx(1, "%s", dlerror());
	return function;
}

static char *code_map(char *address, int fd)
{
	int flags = MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0) | (address ? MAP_FIXED : 0);
	char *page = mmap(address, PAGE, PROT_READ | PROT_EXEC, flags, fd, 0);

	must(page != MAP_FAILED);
	return page;
}

static char *reserve(long pages)
{
	return mmap(NULL, pages * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void children_wait(void)
{
	for (int status; wait(&status) > 0;)
		must(status == 0);
}

/* Takes LIBRARY FUNCTION..., and works below each of the functions. */
FRAME void through(void)
{
	for (char **name = arguments + 1; *name; name++)
		load(arguments[0], *name)(spin, seconds);
	sleep(1);
}

FRAME void truncate_library(double duration)
{
	must(!truncate(arguments[0], 0));
	spin(duration);
	sleep(1);
	_exit(0); /* There is no code to return to. */
}

/*
 * Takes a LIBRARY built from tables.s. While it is in use, truncates it to its code, and then to
 * nothing.
 */
FRAME void shrinking(void)
{
	entry_function *first = load(arguments[0], "plain");
	entry_function *second = load(arguments[0], "also_plain");
	Dl_info library;

	first(spin, seconds);
	sleep(1);
	must(dladdr(second, &library));
	must(!truncate(arguments[0], ((char *)second - (char *)library.dli_fbase) | (PAGE - 1)));
	second(spin, seconds);
	sleep(1);
	first(truncate_library, seconds);
}

/* Forks COUNT children, each of which maps code a hundred times. */
FRAME void fork_storm(void)
{
	for (int i = 0; i < argument(arguments - 1, 1); i++) {
		if (fork())
			continue;
		for (int j = 0; j < 100; j++)
			munmap(code_map(NULL, -1), PAGE);
		_exit(0);
	}
	spin(seconds);
	children_wait();
}

/*
 * Takes MAPPINGS CHILDREN. The kernel reports no munmap(), so each child seems to inherit all the
 * mappings.
 */
FRAME void stale_mappings(void)
{
	long count = (long)argument(arguments - 1, 1);
	char *area = reserve(2 * count);

	for (long i = 0; i < count; i++)
		code_map(area + 2 * i * PAGE, -1);
	munmap(area, 2 * count * PAGE);
	for (int i = 0; i < argument(arguments - 1, 2); i++) {
		if (fork())
			continue;
		code_map(NULL, -1);
		sleep(HOLD_SECONDS);
		_exit(0);
	}
	spin(seconds);
	children_wait();
}

/* Maps COUNT files at once. */
FRAME void many_files(void)
{
	for (int i = 0; i < argument(arguments - 1, 1); i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);

		int fd = open(name, O_RDWR | O_CREAT, 0700);

		must(write(fd, "\177ELF", 4) == 4);
		code_map(NULL, fd);
		close(fd);
	}
	spin(seconds);
	sleep(HOLD_SECONDS);
}

/* Unlike a page fault, this keeps the lock on the mappings while it waits for the file. */
static void *read_holding_lock(void *page)
{
	char byte;

	must(pread(open("/proc/self/mem", O_RDONLY), &byte, 1, (off_t)page) < 0);
	return NULL;
}

/* Whoever else wants to read the mappings then queues behind this writer. */
static void *wait_to_write(void *unused)
{
	usleep(50000);
	reserve(1);
	return NULL;
}

/*
 * Takes LIBRARY FILE. Runs code that only /proc/PID/maps shows, while a stalled read of FILE blocks
 * /proc/PID/maps.
 */
FRAME void blocked_maps(void)
{
	entry_function *enter = load(arguments[0], "enter");
	char *old = (char *)enter - (uintptr_t)enter % PAGE, *new = reserve(1);
	char *unanswered = code_map(NULL, open(arguments[1], O_RDONLY));

	spin(0); /* No page can be faulted in later. */
	must(mremap(old, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new);
	thread_start(wait_to_write, NULL);
	thread_start(read_holding_lock, unanswered);
	usleep(100000);
	((entry_function *)(new + ((char *)enter - old)))(spin, seconds);
	pause();
}

SCENARIOS(SCENARIO(through), SCENARIO(shrinking), SCENARIO(fork_storm), SCENARIO(stale_mappings),
	  SCENARIO(many_files), SCENARIO(blocked_maps))
