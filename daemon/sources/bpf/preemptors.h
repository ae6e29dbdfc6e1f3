/*
 * A real-time thread on each CPU that does nothing but wake when BPF rings for it. That switches
 * the sampled task out, and so makes a stock kernel save its vector registers where BPF can read
 * them.
 */
#pragma once

struct preemptors;

/* @bells is a BPF array of perf events, which this fills. */
int preemptors_start(int bells, struct preemptors **result);
void preemptors_stop(struct preemptors *all);
