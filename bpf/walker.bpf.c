// SPDX-License-Identifier: GPL-2.0-only
/*
 * The programs that take samples once more, now with the code that walks the frames of
 * interpreters. Those that a run uses are loaded when it first meets an interpreter. They share the
 * maps of the other objects, and become the targets of their tail calls.
 */
#define WALKS_INTERPRETERS

#include ARCH_HEADER

#include "bpf/sources/faults.h"
#include "bpf/sources/perf_event.h"
#include "bpf/sources/probes.h"
#include "bpf/sources/waits.h"

char LICENSE[] SEC("license") = "GPL";
