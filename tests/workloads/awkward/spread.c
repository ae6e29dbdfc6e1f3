/*
 * spread SECONDS LIBRARY LIBRARY PROGRAM: a thread on each CPU N works for SECONDS below N + 1
 * frames of descend(), and prints "cpu N TID". Meanwhile the main thread alternately loads the two
 * libraries, which are built from twin.c, at one address. It also runs PROGRAM briefly on each CPU.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>

#include "../scenario.h"

#define PROGRAM_SECONDS "0.009"

typedef void entry_function(void (*work)(double), double seconds);

static void pin(pid_t task, long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(task, sizeof(set), &set));
}

FRAME void descend(long left)
{
	if (left)
		descend(left - 1);
	else
		spin(seconds);
	no_tail_call();
}

FRAME void *pinned(void *cpu)
{
	pin(0, (long)cpu);
	dprintf(STDOUT_FILENO, "cpu %ld %d\n", (long)cpu, gettid());
	descend((long)cpu);
	return NULL;
}

/* The caller's name tells a test which library must be below it. */
FRAME void use_first(entry_function *enter)
{
	enter(spin, seconds / 8);
	no_tail_call();
}

FRAME void use_second(entry_function *enter)
{
	enter(spin, seconds / 8);
	no_tail_call();
}

int main(int argc, char **argv)
{
	long count = sysconf(_SC_NPROCESSORS_ONLN);
	pthread_t threads[count];

	must(argc == 5);
	seconds = argument(argv, 1);
	for (long cpu = 0; cpu < count; cpu++)
		threads[cpu] = thread_start(pinned, (void *)cpu);

	/* Each mapping is made on one CPU, and used on the next. */
	for (long cpu = 0; cpu < count; cpu++) {
		void *library = dlopen(argv[2 + cpu % 2], RTLD_NOW);

		must(library);
		pin(0, cpu);
		(cpu % 2 ? use_second : use_first)(dlsym(library, "enter"));
		dlclose(library);

		char *command[] = { argv[4], PROGRAM_SECONDS, NULL };
		pid_t child;

		/*
		 * fork() would make the kernel copy the other threads' stacks; see unreachable.c.
		 */
		must(!posix_spawn(&child, argv[4], NULL, NULL, command, environ));
		pin(child, (cpu + 1) % count);
		child_wait(child);
	}
	for (long cpu = 0; cpu < count; cpu++)
		pthread_join(threads[cpu], NULL);
	return 0;
}
