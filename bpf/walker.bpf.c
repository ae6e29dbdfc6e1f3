// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sampler once more, now with the code that walks the frames of interpreters. It is loaded when
 * a run first meets an interpreter, shares the maps of sampler.bpf.c, and takes its place behind
 * dispatch_sample().
 */
#define WALKS_INTERPRETERS

#include ARCH_HEADER

#include "bpf/sources/perf_event.h"

char LICENSE[] SEC("license") = "GPL";
