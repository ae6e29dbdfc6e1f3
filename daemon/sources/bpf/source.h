/*
 * The BPF sampler as a source of samples: perf events trigger a BPF program, which copies the
 * registers and the stack into a ring. Its sample types are a count, and a weight in nanoseconds or
 * events.
 */
#pragma once

#include "daemon/sources/options.h"
#include "daemon/sources/source.h"

/*
 * Processes are followed from now on, and samples are taken once the source is started. The list of
 * registers in @options must outlive the source.
 */
int bpf_source_open(const struct capture_options *options, struct source **result);
