/* The state of one frame, against which rules and expressions are evaluated. */
#pragma once

#include "unwind/arch/arch.h"

struct frame_state {
	const struct arch *arch;
	const struct stack *stack;
	const struct registers *registers;
	uint64_t bias; /* run-time address minus link-time address */
};
