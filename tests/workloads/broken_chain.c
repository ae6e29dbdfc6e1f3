/*
 * broken_chain SECONDS DISTANCE: works while one frame's link to its caller points DISTANCE words
 * below that frame itself. To be built with frame pointers and no unwind tables.
 */
#include <alloca.h>

#include "workload.h"

/* This is a separate function, so that no analysis of misled()'s instructions sees the store. */
FRAME void *exchange(void **place, void *value)
{
	void *old = *place;

	*place = value;
	return old;
}

FRAME void misled(double seconds, int distance)
{
	void **frame = __builtin_frame_address(0);
	void *link = exchange(frame, frame - distance);

	spin(seconds);
	exchange(frame, link);
	no_tail_call();
}

/* Only the link can lead past a frame of unknown size. */
FRAME void unsized(double seconds, int distance)
{
	char *room = alloca(distance + 16);

	misled(seconds, distance);
	__asm__ volatile("" : : "r"(room) : "memory");
}

int main(int argc, char **argv)
{
	unsized(argument(argv, 1), (int)argument(argv, 2));
	return 0;
}
