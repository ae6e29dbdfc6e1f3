/*
 * crowd SECONDS CASE COUNT [LIBRARY]...: a process with COUNT of something. Each case sets up,
 * waits for the test, and then works in proportion to COUNT. Libraries are twin.c, alpha and omega
 * in turns.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../scenario.h"

#define THREAD_STACK_SIZE (64 << 10)
#define MAPPINGS_FOR_EACH_USE 51
#define PATH_DEPTH 16
#define HOPS 8

typedef void entry_function(void (*work)(double), double seconds);

static long count(void)
{
	return (long)argument(arguments, 0);
}

static sem_t turn, done;

FRAME void *member(void *unused)
{
	sem_wait(&turn);
	spin(seconds);
	sem_post(&done);
	for (;;)
		pause();
}

/* All threads live until the end. They work one at a time, so as not to starve the machine. */
FRAME void threads(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sem_init(&turn, 0, 0);
	sem_init(&done, 0, 0);
	for (long i = 0; i < count(); i++)
		must(!pthread_create(&thread, &attributes, member, NULL));
	pause_for_test();
	for (long i = 0; i < count(); i++) {
		sem_post(&turn);
		sem_wait(&done);
	}
}

/* The caller's name tells a test which library must be below it. */
FRAME void use_alpha(entry_function *enter)
{
	enter(spin, seconds);
	no_tail_call();
}

FRAME void use_omega(entry_function *enter)
{
	enter(spin, seconds);
	no_tail_call();
}

static void *symbol_load(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW), *symbol = library ? dlsym(library, name) : NULL;

	if (!symbol)
		errx(1, "%s", dlerror());
	return symbol;
}

/* The one argument is a folder that holds 0.so, 1.so and so on. */
FRAME void libraries(void)
{
	long total = count();
	entry_function *entries[total];
	char path[4096];

	for (long i = 0; i < total; i++) {
		snprintf(path, sizeof(path), "%s/%ld.so", arguments[1], i);
		entries[i] = symbol_load(path, "enter");
	}
	pause_for_test();
	for (long i = 0; i < total; i++)
		(i % 2 ? use_omega : use_alpha)(entries[i]);
	no_tail_call();
}

/* Maps two libraries many times. Their code must lie in the file as it does in memory. */
FRAME void mappings(void)
{
	long total = count();
	entry_function *entries[total];
	struct {
		int fd;
		struct stat status;
		ptrdiff_t entry;
	} files[2];

	for (int i = 0; i < 2; i++) {
		char *enter = symbol_load(arguments[1 + i], "enter");
		Dl_info library;

		files[i].fd = open(arguments[1 + i], O_RDONLY);
		must(!fstat(files[i].fd, &files[i].status) && dladdr(enter, &library));
		files[i].entry = enter - (char *)library.dli_fbase;
	}
	for (long i = 0; i < total; i++) {
		char *start = mmap(NULL, files[i % 2].status.st_size, PROT_READ | PROT_EXEC,
				   MAP_PRIVATE, files[i % 2].fd, 0);

		must(start != MAP_FAILED);
		entries[i] = (entry_function *)(start + files[i % 2].entry);
	}
	pause_for_test();
	for (long i = 0; i < total; i += MAPPINGS_FOR_EACH_USE)
		(i % 2 ? use_omega : use_alpha)(entries[i]);
	no_tail_call();
}

static uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 32;
}

/* Works for a few microseconds, which is less than the time between two samples. */
FRAME void leaf(void)
{
	for (int i = 0; i < 4000; i++)
		__asm__ volatile("");
}

typedef void step_function(uint64_t path, int left);
static step_function *const steps[4];

#define STEP(name)                                                                                 \
	FRAME void name(uint64_t path, int left)                                                   \
	{                                                                                          \
		if (left)                                                                          \
			steps[path % 4](path / 4, left - 1);                                       \
		else                                                                               \
			leaf();                                                                    \
		no_tail_call();                                                                    \
	}

STEP(north)
STEP(east)
STEP(south)
STEP(west)

static step_function *const steps[4] = { north, east, south, west };

FRAME void *wanderer(void *seed)
{
	uint64_t state = (uintptr_t)seed;
	struct work work;

	work_begin(&work);
	while (!work_lasted(&work, seconds * (double)count() / 2)) {
		for (int i = 0; i < 1000; i++)
			north(random_next(&state), PATH_DEPTH);
	}
	work_end(&work);
	return NULL;
}

/* Two threads take paths at random, out of so many that hardly any is sampled twice. */
FRAME void stacks(void)
{
	pause_for_test();

	pthread_t other = thread_start(wanderer, &other);

	wanderer(NULL);
	pthread_join(other, NULL);
}

static void (*const *giant_functions)(void (*callee)(long left), long left);
static uint64_t giant_count, giant_state;

FRAME void hop(long left)
{
	if (left)
		giant_functions[random_next(&giant_state) % giant_count](hop, left - 1);
	else
		leaf();
	no_tail_call();
}

/* Passes through functions of giant.S at random. */
FRAME void functions(void)
{
	struct work work;

	giant_functions = symbol_load(arguments[1], "functions");
	giant_count = count();
	pause_for_test();
	work_begin(&work);
	while (!work_lasted(&work, seconds * (double)count())) {
		for (int i = 0; i < 1000; i++)
			hop(HOPS);
	}
	work_end(&work);
}

SCENARIOS(SCENARIO(threads), SCENARIO(libraries), SCENARIO(mappings), SCENARIO(stacks),
	  SCENARIO(functions))
