/*
 * Opens the perf events to which a BPF program is attached at a tracepoint, a kprobe or a uprobe.
 * The probe ends with its descriptor, so nothing outlasts unspool, even if that is killed.
 *
 * Each function returns a descriptor, or a negative errno without a message. That is -EOPNOTSUPP if
 * the kernel has no such kind of probe.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

int tracepoint_event_open(uint64_t id);
int kprobe_event_open(const char *function);

/*
 * Both offsets are in the open @file, and @semaphore may be 0. The breakpoint is set in the process
 * @pid, or in all processes if that is -1.
 */
int uprobe_event_open(int file, uint64_t offset, uint64_t semaphore, pid_t pid);
