/*
 * Picks among events that each have their own chance, such that sums are unbiased and vary little.
 *
 * The chances are laid end to end on a line. The line is cut into strata of the length CERTAIN, and
 * one point of each stratum is drawn at random. An event is picked once for each point that it
 * covers. A sum over a run of events is then off by less than two samples, where independent draws
 * would be off by the square root of their number.
 */
#pragma once

#include "bpf/maps.h"

#define MAX_WHOLE (1ul << 47)

/* Returns @part divided by @whole as a probability, which is at most CERTAIN. */
static __always_inline uint64_t chance_of(uint64_t part, uint64_t whole)
{
	whole = min(whole, MAX_WHOLE);
	if (part >= whole)
		return CERTAIN;
	return whole >> 32 ? (part << 16) / (whole >> 16) : (part << 32) / whole;
}

/* Moves on to the point of the next stratum. */
static __always_inline void strata_draw(struct strata *strata)
{
	uint64_t point = 1ul + bpf_get_prandom_u32();

	strata->to_pick += strata->after_pick + point;
	strata->after_pick = CERTAIN - point;
}

/* Returns how often the event is picked. It works on a copy, as the program may be preempted. */
static __always_inline uint32_t strata_pick(struct strata *shared, uint64_t chance)
{
	if (chance >= CERTAIN)
		return 1;

	struct strata strata = *shared;
	uint32_t picks = 0;

	if (!strata.to_pick)
		strata_draw(&strata);
	for (; picks < 2 && strata.to_pick <= chance; picks++)
		strata_draw(&strata);
	strata.to_pick -= chance;
	*shared = strata;
	return picks;
}

/* Whether the next event will be picked, if its chance is at least this large. */
static __always_inline bool strata_will_pick(const struct strata *strata, uint64_t chance)
{
	return strata->to_pick <= chance || chance >= CERTAIN;
}
