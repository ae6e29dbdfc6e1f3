/* Loads bpf/waits.bpf.c, and controls its hooks and its sweep. */
#pragma once

#include "daemon/base/bytes.h"
#include "daemon/sources/bpf/sampler.h"

struct waits;

/* In the mode CAPTURE_SNAPSHOT there is only the sweep, and nothing hooks the scheduler. */
int waits_open(struct sampler *sampler, const struct capture_options *options,
	       struct waits **result);
void waits_close(struct waits *waits);

/* Names the hook at which a thread that has waited is sampled. */
const char *waits_hook(const struct waits *waits);

/* Waits count from the first call to the second, which returns its time. */
void waits_begin(struct waits *waits);
uint64_t waits_end(struct waits *waits);

/* Call it after each drain. It raises the period while too many waits are picked. */
void waits_steer(struct waits *waits, uint64_t now);
uint64_t waits_longest_period(const struct waits *waits);

/* Returns what a sweep writes: see struct swept_thread. It warns if that fails. */
struct bytes waits_sweep(struct waits *waits, enum sweep_mode mode);
