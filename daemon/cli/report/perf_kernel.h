/* Names the kernel frames of a perf.data file, but only from the very kernel that was recorded. */
#pragma once

#include "daemon/sources/perf_data/mappings.h"
#include "daemon/symbols/kallsyms.h"

/* Set `recorded` and `symbols.text`, which alone give offsets. Leave the rest as zeros. */
struct perf_kernel {
	const struct recorded_kernel *recorded;
	struct kallsyms symbols;
};

void perf_kernel_deinit(struct perf_kernel *kernel);

/* Warns if it finds no symbols. */
void perf_kernel_read(struct perf_kernel *kernel, const struct perf_file *file);

/* For struct kernel_names; @context is the struct perf_kernel. */
const char *perf_kernel_find(void *context, uint64_t address, struct kernel_text *text);
