/*
 * Checks the unwinder at every instruction of a program that some tool single-steps. It unwinds by
 * short rules and by the general path, and compares both walks with a shadow call stack. The
 * unwinder gets what the BPF program would give it: the registers, and the stack from the red zone
 * to its top.
 */
#pragma once

#include "tests/support/verdicts.h"

/* All fields but `tid` start as zeros. */
struct stepped_thread {
	pid_t tid;
	uint64_t origin, origin_pc, top;
	uint64_t alternate_top, interrupted_sp; /* of the last signal that changed stacks */
	uint64_t pc, sp;			/* at the last stop; the pc has its mode bits */
	struct shadow shadow;
};

struct stepper {
	uint64_t repeat; /* only for emulated_step */
	bool from_entry;
	uint64_t streaming_length; /* in bytes; 0 if the program does not use SME */
	uint64_t interrupt_period, limit;
	struct target target;
	struct verdicts verdicts;
};

/*
 * Reads the options that the stepping tools share. Returns the other arguments, or prints
 * @usage.
 */
char **stepper_init(struct stepper *stepper, int argc, char **argv, const char *usage);

/* Checks the thread after it has run an instruction of the kind @ran, or has @entered_handler. */
void stepper_observe(struct stepper *stepper, struct stepped_thread *thread,
		     const struct arch *arch, const struct registers *registers,
		     enum instruction_kind ran, bool entered_handler);

/* Whether it is time to send SIGURG. */
bool stepper_wants_interrupt(const struct stepper *stepper);
