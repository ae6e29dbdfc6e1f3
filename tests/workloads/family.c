/*
 * family SECONDS: a process to attach to. It starts two threads and a child; each of the four
 * prints "ready ROLE TID" and waits for the end of stdin. Then each works for SECONDS, and the
 * thread "parent" starts one more thread and one more child, which do the same.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double seconds;

FRAME void *member(void *role)
{
	char byte;

	dprintf(STDOUT_FILENO, "ready %s %ld\n", (char *)role, syscall(SYS_gettid));
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	spin(seconds);
	return NULL;
}

static pthread_t start_thread(void *(*function)(void *), char *role)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, role))
		errx(1, "cannot start a thread");
	return thread;
}

static pid_t start_child(char *role)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid == 0) {
		member(role);
		_exit(0);
	}
	return pid;
}

static void *parent(void *role)
{
	member(role);
	waitpid(start_child("late-child"), NULL, 0);
	pthread_join(start_thread(member, "late-thread"), NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	seconds = argument(argv, 1);

	pid_t child = start_child("child");
	pthread_t threads[] = { start_thread(parent, "parent"), start_thread(member, "sibling") };

	member("leader");
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	waitpid(child, NULL, 0);
	return 0;
}
