/* threads SECONDS COUNT: COUNT threads, all alive at once, work for SECONDS each. */
#include <err.h>
#include <pthread.h>

#include "workload.h"

static pthread_barrier_t barrier;

FRAME void *worker(void *seconds)
{
	pthread_barrier_wait(&barrier);
	spin(*(double *)seconds);
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = argument(argv, 1);
	int count = (int)argument(argv, 2);
	pthread_t threads[count];

	pthread_barrier_init(&barrier, NULL, count);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, worker, &seconds))
			errx(1, "cannot start thread %d", i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
