/* life SECONDS CASE [ARGUMENT]...: the ways in which processes and threads start and end. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "scenario.h"

#define STACK_SIZE (256 << 10)

FRAME void *worker(void *unused)
{
	spin(seconds);
	return NULL;
}

FRAME void fork_only(void)
{
	pid_t pid = fork();

	if (pid == 0) {
		spin(seconds);
		_exit(0);
	}
	child_wait(pid);
}

FRAME void vfork_only(void)
{
	pid_t pid = vfork(); /* NOLINT: the call under test */

	if (pid == 0) {
		spin(seconds); /* NOLINT: Linux allows it */
		_exit(0);
	}
	child_wait(pid);
}

FRAME void *forking_thread(void *unused)
{
	fork_only();
	return NULL;
}

FRAME void fork_from_thread(void)
{
	pthread_join(thread_start(forking_thread, NULL), NULL);
}

FRAME int cloned(void *unused)
{
	spin(seconds);
	return 0;
}

/* Starts a separate process that shares this one's memory. */
FRAME void clone_vm(void)
{
	static char stack[STACK_SIZE] __attribute__((aligned(16)));

	child_wait(clone(cloned, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, NULL));
}

FRAME void daemonize(void)
{
	if (fork())
		_exit(0);
	must(setsid() > 0 && !chdir("/"));
	/* This forks far more often than a daemon does, to provoke a race with the profiler. */
	for (int i = 0; i < 50; i++) {
		if (fork())
			_exit(0);
	}
	spin(seconds);
	no_tail_call();
}

static pthread_t leader;

FRAME void *survivor(void *unused)
{
	pthread_join(leader, NULL);
	pause_for_test();
	spin(seconds);
	pthread_join(thread_start(worker, NULL), NULL);
	return NULL;
}

FRAME void leader_exits(void)
{
	leader = pthread_self();
	thread_start(survivor, NULL);
	pthread_exit(NULL);
}

/* Each thread starts the next and ends, so stacks are used again while older threads linger. */
FRAME void *relay_runner(void *left)
{
	pthread_detach(pthread_self());
	if (left)
		thread_start(relay_runner, (char *)left - 1);
	spin(seconds / 20);
	return NULL;
}

FRAME void relay(void)
{
	thread_start(relay_runner, (void *)19);
	pthread_exit(NULL);
}

/* Forks COUNT workers, one after another, once the test says so. */
FRAME void fork_many(void)
{
	pause_for_test();
	for (long count = strtol(arguments[0], NULL, 10); count; count--)
		fork_only();
}

/* The following cases run a COMMAND. */

static void *execute(void *unused)
{
	execv(arguments[0], arguments);
	err(1, "%s", arguments[0]);
}

FRAME void spawn(void)
{
	pid_t pid;

	must(!posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environ));
	child_wait(pid);
}

/* Takes COUNT COMMAND, and runs the command that many times. */
FRAME void spawn_many(void)
{
	for (long count = strtol(*arguments++, NULL, 10); count; count--)
		spawn();
}

FRAME void vfork_and_exec(void)
{
	pid_t pid = vfork(); /* NOLINT: the call under test */

	if (pid == 0)
		execute(NULL); /* NOLINT: it only calls execv */
	child_wait(pid);
}

FRAME void exec_from_thread(void)
{
	pthread_join(thread_start(execute, NULL), NULL);
}

static void *execute_alone(void *unused)
{
	pthread_join(leader, NULL);
	return execute(NULL);
}

FRAME void exec_after_leader_exits(void)
{
	leader = pthread_self();
	thread_start(execute_alone, NULL);
	pthread_exit(NULL);
}

FRAME void exec_from_memfd(void)
{
	int memory = memfd_create("program", MFD_CLOEXEC), file = open(arguments[0], O_RDONLY);

	while (sendfile(memory, file, NULL, 1 << 20) > 0)
		;
	must(!fexecve(memory, arguments, environ));
}

/* Takes PID COMMAND, and runs the command with that pid. */
FRAME void spawn_as(void)
{
	pid_t wanted = (pid_t)strtol(*arguments++, NULL, 10);
	struct clone_args options = { .exit_signal = SIGCHLD,
				      .set_tid = (uintptr_t)&wanted,
				      .set_tid_size = 1 };
	pid_t pid = (pid_t)syscall(SYS_clone3, &options, sizeof(options));

	if (pid == 0)
		execute(NULL);
	child_wait(pid);
}

/* Takes no command: works after an exec that failed. */
FRAME void failed_exec(void)
{
	execl("/dev/null", "null", NULL);
	spin(seconds);
	no_tail_call();
}

SCENARIOS(SCENARIO(fork_only), SCENARIO(vfork_only), SCENARIO(fork_from_thread), SCENARIO(clone_vm),
	  SCENARIO(daemonize), SCENARIO(leader_exits), SCENARIO(relay), SCENARIO(fork_many),
	  SCENARIO(spawn), SCENARIO(spawn_many), SCENARIO(vfork_and_exec),
	  SCENARIO(exec_from_thread), SCENARIO(exec_after_leader_exits), SCENARIO(exec_from_memfd),
	  SCENARIO(spawn_as), SCENARIO(failed_exec))
