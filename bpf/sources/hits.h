/* Picks the samples among the hits of a probe, and takes them. */
#pragma once

#include "bpf/capture.h"
#include "bpf/sources/strata.h"
#include "bpf/sources/thinning.h"

struct hit_history {
	struct strata strata;
	uint64_t hits, value, halved_at; /* the first two are of about the last second */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MEASURE_COUNT);
	__type(key, uint32_t);
	__type(value, struct hit_history);
} hit_histories SEC(".maps");

/*
 * The chance follows from the hits so far, and never from which of them were picked, so that sums
 * are unbiased. With values, half of the rate goes to the large ones, and the other half keeps the
 * count of hits accurate.
 */
static __always_inline uint64_t hit_chance(struct hit_history *history, uint64_t value)
{
	uint64_t rate = bpf_config.frequency;

	if (!rate)
		return max(CERTAIN / bpf_config.period, 1);

	uint64_t now = bpf_ktime_get_ns();
	uint64_t halvings =
		now > history->halved_at ? (now - history->halved_at) / HALF_LIFE_NANOSECONDS : 0;

	if (halvings) {
		history->halved_at = now - (now - history->halved_at) % HALF_LIFE_NANOSECONDS;
		history->hits >>= min(halvings, 63);
		history->value >>= min(halvings, 63);
	}
	history->hits++;
	if (!bpf_config.weighs_hits)
		return chance_of(rate, history->hits);
	history->value += min(value, MAX_WHOLE);
	return min(chance_of(rate, 2 * history->hits) +
			   chance_of(value, 1 + 2 * history->value / rate),
		   CERTAIN);
}

/* Counts a hit by a selected task. Returns whether it is picked, and then fills in @hit. */
__noinline int hit_pick(struct hit_record *hit)
{
	if (!hit)
		return false;

	uint32_t measure = hit->measure;
	struct hit_history *history = bpf_map_lookup_elem(&hit_histories, &measure);

	if (!history)
		return false;
	count(COUNTER_HITS);
	hit->chance = hit_chance(history, hit->value);
	hit->picks = strata_pick(&history->strata, hit->chance);
	return hit->picks;
}

/* Completes the sample that has been begun in @slot. */
static __always_inline void hit_finish(struct slot *slot, bool has_names,
				       const struct hit_record *hit, struct task_struct *task,
				       struct task_state *state)
{
	struct hit_record *section = section_append(slot, SECTION_HIT, sizeof(*section));

	if (section)
		*section = *hit;
	sample_end(slot, has_names && capture_finish(slot, task, state));
}
