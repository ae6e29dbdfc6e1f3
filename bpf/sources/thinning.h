/*
 * Picks the samples among the hits of a software event, such as page faults.
 *
 * The kernel's own choice of every Nth hit can fall into step with the program, and its period for
 * a given rate follows the hits of all tasks. So the program runs for every hit, cuts those of the
 * target into blocks, and picks one hit of each block at random. The weight of the sample is the
 * size of its block. That size is fixed before the block begins, so sums are unbiased however the
 * sizes vary.
 */
#pragma once

#include "bpf/maps.h"

/* With a half-life of ln 2 seconds, `recent` is on average the hits of one second. */
#define HALF_LIFE_NANOSECONDS 693147181

struct thinning {
	uint64_t size, left, picked; /* of the current block */
	uint64_t recent, halved_at;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct thinning);
} thinnings SEC(".maps");

/*
 * With -F, the size of a block is the number of recent hits divided by the rate. A burst is thus
 * sampled densely at first, and no single sample can outweigh what came before it.
 */
static inline void recent_hits_count(struct thinning *thinning)
{
	uint64_t halvings = (bpf_ktime_get_ns() - thinning->halved_at) / HALF_LIFE_NANOSECONDS;

	if (halvings) {
		thinning->halved_at += halvings * HALF_LIFE_NANOSECONDS;
		thinning->recent = halvings < 64 ? thinning->recent >> halvings : 0;
		thinning->left = 0;
	}
	thinning->recent++;
}

/*
 * Returns the weight of the sample to take of this hit, or 0. Blocks have the given @size. If that
 * is 0, their size follows from the rate.
 */
static inline uint64_t hit_weight(uint64_t size)
{
	uint32_t only = 0;
	struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &only);

	if (!thinning)
		return 0;
	if (!size)
		recent_hits_count(thinning);
	if (!thinning->left) {
		uint64_t random = (uint64_t)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

		thinning->size = size ?: 1 + thinning->recent / bpf_config.frequency;
		thinning->left = thinning->size;
		thinning->picked = random % thinning->size;
	}
	return --thinning->left == thinning->picked ? thinning->size : 0;
}
