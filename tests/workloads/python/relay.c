/* A library that calls back into Python through two frames of its own, also in a new thread. */
#include <pthread.h>

#include "../workload.h"

typedef void callback(void);

FRAME void relay_inner(callback *function)
{
	function();
	no_tail_call();
}

FRAME void *relay_outer(void *function)
{
	relay_inner(function);
	no_tail_call();
	return NULL;
}

void relay_in_thread(callback *function)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, relay_outer, function))
		pthread_join(thread, NULL);
}
