/* The hash function of the small direct-mapped caches that stand in front of slower lookups. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Returns the slot of @key in a cache of 2^@bits slots, where @bits is at least 1. This is
 * Fibonacci hashing: the multiplier is 2^64 divided by the golden ratio. Users can predict its
 * collisions, so it only suits caches in which a collision evicts an entry.
 */
static inline size_t hash_slot(uint64_t key, unsigned int bits)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}
