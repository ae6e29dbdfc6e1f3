/* bare: a program whose entry point is compiled C. It works for 0.15 seconds. */
#include <stdlib.h>

#include "workload.h"

/* The dynamic loader has set libc up. */
__attribute__((force_align_arg_pointer)) void _start(void) /* NOLINT: the name is the point */
{
	spin(0.15);
	exit(0);
}
