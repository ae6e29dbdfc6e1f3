/*
 * Decides when to wake the reader early. It must open a new file while the process that mapped it
 * is alive, and cannot wait until the ring has filled.
 */
#pragma once

#include "bpf/maps.h"

#define WAKE_CACHE_BITS 12

/* What the reader was last woken for. A collision costs one more wake-up. */
CACHE(wake_cache, uint64_t, WAKE_CACHE_BITS, last_wake_of)

/* Whether @subject, a process or a file, is new or has another @version than at the last call. */
static inline bool should_wake(uint64_t subject, uint64_t version)
{
	uint64_t *last = last_wake_of(subject);
	uint64_t fingerprint = subject ^ version << 32;

	if (!last || *last == fingerprint)
		return false;
	*last = fingerprint;
	return true;
}

static __always_inline void reader_wake(void)
{
	uint64_t nothing = 0;

	bpf_ringbuf_output(&samples, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}
