/* heavy SECONDS DEPTH THREADS: each thread works below DEPTH frames of FRAME_SIZE bytes. */
#include <pthread.h>

#include "workload.h"

#ifndef FRAME_SIZE
#define FRAME_SIZE 128
#endif

static double seconds;
static int depth;

FRAME void descend(int left)
{
	volatile char padding[FRAME_SIZE - 16];

	padding[0] = 0;
	if (left > 1)
		descend(left - 1);
	else
		spin(seconds);
	(void)padding[0];
}

FRAME void *run(void *unused)
{
	descend(depth);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = (int)argument(argv, 3);
	pthread_t threads[count];

	seconds = argument(argv, 1);
	depth = (int)argument(argv, 2);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
