/*
 * waits SCENARIO [NUMBER]...: waits in known places. The scenarios are listed at the end.
 *
 * It prints "time NAME SECONDS" for each span that it has measured on its own clock, and "ready"
 * once a scenario that never ends has been set up.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"

static char **arguments;
static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER,
		       second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphores[2];

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void report(const char *name, double start)
{
	dprintf(STDOUT_FILENO, "time %s %f\n", name, now() - start);
}

static void rest(double seconds)
{
	nanosleep(&(struct timespec){ (time_t)seconds, (long)(seconds * 1e9) % 1000000000 }, NULL);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	if (pthread_create(&thread, &attributes, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

FRAME void short_waits(int count)
{
	double began = now();

	while (count--)
		rest(50e-6);
	report("short_waits", began);
}

FRAME void long_wait(double seconds)
{
	double began = now();

	rest(seconds);
	report("long_wait", began);
}

/* mixture SHORT_COUNT LONG_SECONDS: ten long waits among many short ones. */
FRAME void mixture(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 10; i++) {
		short_waits((int)argument(arguments, 1) / 10);
		long_wait(argument(arguments, 2));
	}
}

FRAME void lock_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
	pthread_mutex_lock(one);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(other);
	no_tail_call();
}

FRAME void *lock_backwards(void *unused)
{
	prctl(PR_SET_NAME, "backwards");
	lock_both(&second_lock, &first_lock);
	return NULL;
}

FRAME void *await_work(void *unused)
{
	prctl(PR_SET_NAME, "pool");
	sem_wait(&semaphores[0]);
	return NULL;
}

static void pool_start(int size)
{
	while (size--)
		start(await_work, NULL);
}

/* deadlock POOL_SIZE: two threads that never go on, beside a pool. */
FRAME void deadlock(void)
{
	pool_start((int)argument(arguments, 1));
	pthread_barrier_init(&barrier, NULL, 2);
	start(lock_backwards, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	lock_both(&first_lock, &second_lock);
	no_tail_call();
}

FRAME void *hold_lock(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&first_lock);
	pthread_barrier_wait(&barrier);
	rest(argument(arguments, 2));
	pthread_mutex_unlock(&first_lock);
	pause();
	return NULL;
}

/* stall POOL_SIZE SECONDS: one long wait for a lock, beside a pool. */
FRAME void stall(void)
{
	pool_start((int)argument(arguments, 1));
	pthread_barrier_init(&barrier, NULL, 2);
	start(hold_lock, NULL);
	pthread_barrier_wait(&barrier);

	double began = now();

	pthread_mutex_lock(&first_lock);
	report("stall", began);
}

FRAME void *spin_for_a_while(void *unused)
{
	double began = now();

	prctl(PR_SET_NAME, "spinner");
	while (now() - began < argument(arguments, 2)) {
		for (volatile int i = 0; i < 100000; i++)
			;
	}
	report("spinner", began);
	return NULL;
}

/* spinners COUNT SECONDS: threads that share one CPU, for a time on the clock. */
FRAME void spinners(void)
{
	stay_on_this_cpu();

	pthread_t other = argument(arguments, 1) > 1 ? start(spin_for_a_while, NULL) : 0;

	spin_for_a_while(NULL);
	if (other)
		pthread_join(other, NULL);
}

FRAME void *take_turns(void *own)
{
	double began = now();

	for (long left = (long)argument(arguments, 1) / 2; left; left--) {
		sem_wait(own);
		sem_post(own == semaphores ? semaphores + 1 : semaphores);
	}
	report("take_turns", began);
	return NULL;
}

/* switches COUNT: two threads on one CPU switch as fast as they can. */
FRAME void switches(void)
{
	stay_on_this_cpu();

	pthread_t other = start(take_turns, semaphores + 1);

	sem_post(semaphores);
	take_turns(semaphores);
	pthread_join(other, NULL);
}

FRAME void *wake_often(void *unused)
{
	pthread_barrier_wait(&barrier);

	double began = now();

	while (now() - began < argument(arguments, 2))
		rest(0.05);
	report("wake_often", began);
	return NULL;
}

/* crowd THREADS SECONDS: each thread wakes 20 times a second. */
FRAME void crowd(void)
{
	int count = (int)argument(arguments, 1);
	pthread_t *threads = calloc(count, sizeof(*threads));

	pthread_barrier_init(&barrier, NULL, count);
	for (int i = 0; i < count; i++)
		threads[i] = start(wake_often, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

FRAME void *run_for_ever(void *unused)
{
	for (;;)
		spin(1000);
}

FRAME void *nap_for_ever(void *unused)
{
	prctl(PR_SET_NAME, "napper");
	for (;;)
		rest(100e-6);
}

/* busy POOL_SIZE: a thread that never waits, one that never waits long, and a pool. */
FRAME void busy(void)
{
	pool_start((int)argument(arguments, 1));
	start(run_for_ever, NULL);
	start(nap_for_ever, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
	no_tail_call();
}

/* The parent of vfork() cannot be interrupted. */
FRAME void await_child(double seconds)
{
	double began = now();
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	pid_t child = vfork();

	if (!child) {
		rest(seconds); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	report("await_child", began);
	waitpid(child, NULL, 0);
}

FRAME void await_disk(int count)
{
	static char block[4096];
	int file = open("written", O_WRONLY | O_CREAT, 0600);

	while (count--) {
		if (pwrite(file, block, sizeof(block), 0) < 0 || fdatasync(file) < 0)
			err(1, "cannot write");
	}
}

/* states SECONDS WRITES */
FRAME void states(void)
{
	await_child(argument(arguments, 1));
	await_disk((int)argument(arguments, 2));
	no_tail_call();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "mixture", mixture },	  { "deadlock", deadlock }, { "stall", stall },
		{ "spinners", spinners }, { "switches", switches }, { "crowd", crowd },
		{ "busy", busy },	  { "states", states },
	};

	arguments = argv + 1;
	sem_init(&semaphores[0], 0, 0);
	sem_init(&semaphores[1], 0, 0);
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "there is no such scenario");
}
