/* The symbols by which unspool recognises CPython 3.13. The macros make other builds of it. */
#include <stdint.h>

#ifndef HEX_VERSION
#define HEX_VERSION 0x030d05f0
#endif
#ifndef CODE_SIZE
#define CODE_SIZE 200
#endif
#ifndef COOKIE
#define COOKIE "xdebugpy"
#endif
#ifndef THREADS_OFFSET
#define THREADS_OFFSET 7344
#endif
#ifndef OWNER_OFFSET
#define OWNER_OFFSET 70
#endif

const uint64_t Py_Version = HEX_VERSION;
uint64_t PyCode_Type[8] = { [4] = CODE_SIZE };

/* clang-format off */
struct {
	char cookie[8];
	uint64_t offsets[80];
} _PyRuntime = { COOKIE, {
	[8] = THREADS_OFFSET, [28] = 8, [30] = 56, [32] = OWNER_OFFSET, [34] = 112, [36] = 128,
	[37] = 136, [38] = 68, [42] = 200, [44] = 8, [46] = 24, [64] = 16, [65] = 32, [67] = 32,
	[68] = 16, [69] = 40,
} };
/* clang-format on */

void PyEval_EvalFrameEx(void)
{
}

void _PyEval_EvalFrameDefault(void)
{
}

#ifdef DEBUG_BUILD
void _Py_NegativeRefcount(void)
{
}
#endif
