/* For a workload that holds several cases: NAME SECONDS CASE [ARGUMENT]... */
#pragma once

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double seconds;
static char **arguments; /* those after CASE */

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(function)                                                                         \
	{                                                                                          \
#function, function                                                                \
	}

/* Defines main(), which calls the case directly. */
#define SCENARIOS(...)                                                                             \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		static const struct scenario all[] = { __VA_ARGS__ };                              \
                                                                                                   \
		seconds = argument(argv, 1);                                                       \
		arguments = argv + 3;                                                              \
		for (size_t i = 0; argc > 2 && i < sizeof(all) / sizeof(*all); i++) {              \
			if (!strcmp(all[i].name, argv[2])) {                                       \
				all[i].run();                                                      \
				return 0;                                                          \
			}                                                                          \
		}                                                                                  \
		errx(2, "no such case");                                                           \
	}

#define must(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static inline pthread_t thread_start(void *(*function)(void *), void *value)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, function, value));
	return thread;
}

static inline void child_wait(pid_t pid)
{
	int status;

	must(pid > 0 && waitpid(pid, &status, __WALL) == pid && status == 0);
}

/* Prints "ready", and waits for a byte of stdin or its end. */
static inline void pause_for_test(void)
{
	char byte;

	dprintf(STDOUT_FILENO, "ready\n");
	must(read(STDIN_FILENO, &byte, 1) >= 0);
}
