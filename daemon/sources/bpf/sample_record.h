/* Takes a sample record apart, in place, into what the unwinder wants. */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/memory.h"
#include "unwind/unwind.h"

struct kernel_code;

/* Starts as zeros, and is meant to be reused: then parsing allocates nothing. */
struct sample {
	ARRAY(struct span) segments; /* first, for scoped_free */
	const struct sample_record *record;
	const uint64_t *interrupted; /* pt_regs; NULL unless registers were asked for */
	const uint64_t *kernel_frames;
};

/* False for a record that BPF cannot have made. */
bool sample_parse(struct sample *sample, const struct span *bytes);

/* Fills in all but the lookup of code. input->arch is NULL if we do not unwind the task's. */
void sample_unwind_input(const struct sample *sample, struct unwind_input *input);

/* Stores up to MAX_KERNEL_FRAMES frames, leaf first, and returns their number. */
size_t sample_kernel_frames(const struct sample *sample, const struct kernel_code *code,
			    struct frame *frames);
