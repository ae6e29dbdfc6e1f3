/*
 * Frames that hold SVE registers, in and out of SME's streaming mode, for single-stepping. The mode
 * changes as in handwritten code, whose CFI does not say where the other vector length was saved.
 */
#include <arm_sve.h>

#define FUNCTION __attribute__((noinline)) static
#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
/* Older assemblers do not know smstart and smstop. Both clear the vector registers. */
#define MODE_SET(streaming)                                                                        \
	__asm__ volatile(".inst 0xd503427f | " #streaming " << 8"                                  \
			 :                                                                         \
			 :                                                                         \
			 : "memory", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15")

FUNCTION void vector_leaf(void)
{
	svint32_t first, second;

	keep(&first);
	keep(&second);
}

FUNCTION void vector_frames(int depth, void (*then)(void))
{
	svint32_t first, second, third;

	keep(&first);
	keep(&second);
	if (depth)
		vector_frames(depth - 1, then);
	else
		then();
	keep(&third);
}

FUNCTION void ordinary_again(void)
{
	MODE_SET(0);
	vector_frames(0, vector_leaf);
	MODE_SET(1);
}

FUNCTION void streaming(void)
{
	MODE_SET(1);
	vector_frames(2, vector_leaf);
	vector_frames(0, ordinary_again);
	MODE_SET(0);
}

int main(void)
{
	streaming();
	vector_frames(1, streaming);
	return 0;
}
