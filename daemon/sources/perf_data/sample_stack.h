/* Makes the stack of a sample from its call chain, or from its registers and its copy of the stack.
 */
#pragma once

#include "daemon/sources/perf_data/call_chain.h"
#include "daemon/sources/perf_data/user_registers.h"

/* Set the first four fields and `checker.cache`, which this frees. The others start as zeros. */
struct stack_maker {
	const struct perf_machine *machine;
	struct image *kernel;
	struct process_table *processes;
	bool has_stacks; /* otherwise each sample gets one frame, and no marker */

	bool has_kernel_frames;
	struct chain_checker checker;
	struct chain_frames frames;
	struct user_state user;
	struct span segments[1 + SLOT_COUNT]; /* perf's copy comes first */
};

void stack_maker_deinit(struct stack_maker *maker);

/*
 * Sets the frames and the user state of @sample, which are valid until the next call. @mode is the
 * record's PERF_RECORD_MISC_CPUMODE_MASK.
 */
void sample_stack_make(struct stack_maker *maker, const struct sample_fields *fields,
		       unsigned int mode, bool is_in_exec, struct sample *sample);
