/* What Go's runtime knew of a thread's stacks at the sample. All zeros if the thread is not Go's.
 */
#pragma once

#include <stdint.h>

struct go_stacks {
	uint64_t start, end;   /* of the stack of the thread's goroutine; 0 if it runs none */
	uint64_t sp, pc, link; /* where that goroutine was left */
	uint64_t system_sp;    /* where a switch to the system stack lands */
};
