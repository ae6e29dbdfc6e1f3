/*
 * calls SECONDS: short functions, called so often that samples fall in prologues, epilogues,
 * leaves and PLT stubs. Each function has one caller, so a stack's leaf tells its whole chain.
 */
#include <alloca.h>
#include <stdlib.h>

#include "workload.h"

#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile long sink;

FRAME void bare_leaf(void)
{
	sink++;
}

/* On POWER its array is in the red zone. */
FRAME void leaf_with_locals(void)
{
	long locals[16];

	keep(locals);
}

/* Has no frame on the path that returns early. */
FRAME void shrink_wrapped(int round)
{
	if (round & 1)
		return;
	bare_leaf();
	no_tail_call();
}

/* On POWER this enters at the global entry point, and a direct call at the local one. */
FRAME void by_pointer(int round)
{
	shrink_wrapped(round);
	sink = labs(sink) & 255; /* through the PLT, with -fno-builtin-labs */
}

FRAME void with_alloca(int round)
{
	char *room = alloca(16 + (round & 48));

	keep(room);
	leaf_with_locals();
	keep(room);
}

/* At -Os on POWER, it saves and restores its registers by calling the linker's routines. */
FRAME void with_many_registers(int round)
{
	long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;

	with_alloca(round);
	sink = a;
	sink = b;
	sink = c;
	sink = d;
	sink = e;
	sink = f;
}

FRAME void with_large_frame(int round)
{
	char room[5000];

	keep(room);
	with_many_registers(round);
	keep(room);
}

FRAME void call_often(double seconds)
{
	void (*volatile pointer)(int) = by_pointer;
	unsigned int state = 1;
	struct work work;

	pointer(0); /* binds the symbol */
	work_begin(&work);
	do {
		for (int i = 0; i < 50000; i++) {
			/* Keeps the loop from falling into step with the timer. */
			state = state * 1664525 + 1013904223;
			pointer((int)(state >> 16));
			with_large_frame(i);
		}
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}

int main(int argc, char **argv)
{
	call_often(argument(argv, 1));
	return 0;
}
