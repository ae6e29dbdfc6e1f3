/*
 * Decides when to wake the reader early. It must open a new file while the process that mapped it
 * is alive, and cannot wait until the ring has filled.
 */
#pragma once

#include "bpf/maps.h"

#define WAKE_CACHE_BITS 12

/* What the reader was last woken for. A collision costs one more wake-up. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << WAKE_CACHE_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} wake_cache SEC(".maps");

/* Whether @subject, a process or a file, is new or has another @version than at the last call. */
static inline bool should_wake(uint64_t subject, uint64_t version)
{
	uint32_t index = hash_slot(subject, WAKE_CACHE_BITS);
	uint64_t *last = bpf_map_lookup_elem(&wake_cache, &index);
	uint64_t fingerprint = subject ^ version << 32;

	if (!last || *last == fingerprint)
		return false;
	*last = fingerprint;
	return true;
}
