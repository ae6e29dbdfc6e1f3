/* Reads the rings of the BPF source, and passes their records to `consumer`. */
#pragma once

#include "daemon/sources/bpf/state.h"

/* Yields all samples so far. Returns a time up to which the processes' events have been applied. */
uint64_t drain_rings(struct bpf_source *bpf);

/* Where a sample record comes from. */
enum record_origin {
	ORIGIN_RING,
	ORIGIN_SWEEP,
	ORIGIN_LOCKED, /* a sweep that could not read the thread's memory */
	ORIGIN_TRIAL,
};

/* These yield a record, which must stay valid until the next drain_flush(). */
void drain_sample(struct bpf_source *bpf, const struct span *record, enum record_origin origin);
void drain_code(struct bpf_source *bpf, const struct span *record);
void drain_flush(struct bpf_source *bpf);
