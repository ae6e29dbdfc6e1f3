/*
 * Takes samples of the threads that are waiting now, without stopping or waking them.
 *
 * BPF lists those threads with their registers, and the I/O helper then copies their stacks. A copy
 * is used only if a second list shows that its thread has not run since the first.
 */
#pragma once

#include "daemon/sources/bpf/state.h"

/* Charges the open waits up to @until. A wait that ends meanwhile comes through the ring. */
void sweep_waits(struct bpf_source *bpf, uint64_t until);

/*
 * Walks the stacks without counting them. An interpreter that is embedded in a program is noticed
 * only by a walk, and a thread that never wakes has no other sample before its last.
 */
void sweep_trial(struct bpf_source *bpf);

/* Yields one sample of each thread: from a sweep if it waits, and from the clock if it runs. */
void sweep_snapshot(struct bpf_source *bpf);
