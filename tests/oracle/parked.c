/* Parks each thread in a different kind of place, and then stops itself. */
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static sem_t parked;
static volatile int forever = 1;

FUNCTION void park(void)
{
	sem_post(&parked);
	while (forever)
		pause();
}

FUNCTION int descend(int depth)
{
	volatile char *variable_frame = alloca(depth + 1);

	*variable_frame = 1;
	if (depth)
		descend(depth - 1);
	else
		park();
	return *variable_frame;
}

static int compare(const void *a, const void *b)
{
	return descend(3) + (a < b);
}

static void handler(int number, siginfo_t *info, void *context)
{
	if (number == SIGUSR1)
		raise(SIGUSR2);
	else
		park();
	forever = info && context;
}

static void *thread_main(void *kind)
{
	int numbers[] = { 2, 1 };

	switch ((long)kind) {
	case 0:
		descend(1000);
		break;
	case 1:
		qsort(numbers, 2, sizeof(*numbers), compare);
		break;
	case 2:
		raise(SIGUSR1); /* two handlers deep */
		break;
	default:
		*(volatile int *)kind = 0; /* interrupted in mid-function */
	}
	return NULL;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };
	pthread_t thread;

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	sem_init(&parked, 0, 0);
	for (long kind = 0; kind < 4; kind++) {
		if (pthread_create(&thread, NULL, thread_main, (void *)kind))
			return 1;
		sem_wait(&parked);
	}
	return raise(SIGSTOP);
}
