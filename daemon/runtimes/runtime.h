/*
 * The interface of a language runtime, and the list of runtimes.
 *
 * A runtime has two halves. In BPF, bpf/runtimes/ saves the state that will be gone by the time
 * user space sees the sample, as a tagged section of the record. Here, a folder for each runtime
 * interprets that section. The rest of the recorder only passes the sections on.
 *
 * What can be read from a file alone needs no runtime. An unwind table is a row source
 * (unwind/row_source.h), and a table of names belongs in daemon/symbols/.
 */
#pragma once

#include "bpf/abi.h"
#include "unwind/input.h"

struct runtime {
	enum section_tag tag;
	/*
	 * Prepares the walk of a sample that has this runtime's @section, whose bytes are
	 * untrusted. Worker threads call it concurrently.
	 */
	void (*prepare_walk)(const struct span *section, struct runtime_hook *hook);
};

/* The runtimes. Each one is also in the list in runtime.c. */
extern const struct runtime go_runtime;

/* Sets input->runtime for a sample with these @sections, which are indexed by tag. */
void runtimes_prepare_walk(const struct span sections[SECTION_COUNT], struct unwind_input *input);
