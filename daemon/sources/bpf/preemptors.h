/*
 * A real-time thread on each CPU that does nothing but wake up when BPF signals it. That switches
 * the sampled task out, and so makes a stock kernel save the task's vector registers where BPF can
 * read them.
 */
#pragma once

struct preemptors;

/* @wakeups is a BPF array of perf events, to which this adds one for each CPU. */
int preemptors_start(int wakeups, struct preemptors **result);
void preemptors_stop(struct preemptors *all);
