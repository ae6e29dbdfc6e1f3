/*
 * The rule cache remembers how to find the caller from a location that has been seen before.
 *
 * Finding a row costs a search and a run of bytecode, and samples repeat the same few return
 * addresses. Keys are (module, link-time address), so all processes share a file's rules, and no
 * rule goes stale on munmap. Nearly all rows reduce to a short rule of three offsets, which the
 * large table holds. A small table keeps whole rows for the rest.
 *
 * The tables have a fixed size, and a collision evicts the older entry. Lookups never allocate.
 * Only the start of the large table is used at first, because each page costs a fault.
 */
#pragma once

#include "unwind/row_finder.h"

#define RULE_CACHE_FIRST_BITS 8
#define RULE_CACHE_SET_BITS 14
#define RECENT_RULE_COUNT 1024
#define STACK_ALIGNMENT 16
#define ROW_CACHE_BITS 12

enum short_rule_kind {
	SHORT_RULE_FROM_SP, /* CFA = sp + cfa_offset */
	SHORT_RULE_FROM_FP,
	SHORT_RULE_NEEDS_ROW,
	SHORT_RULE_ENDS_WALK,
};

/* An offset for a register that has not been saved. */
#define SHORT_RULE_UNSAVED INT32_MAX

/*
 * A short rule recovers the pc, the stack pointer and the frame pointer. It keeps arm64's vector
 * length (VG), and forgets every other register.
 */
struct short_rule {
	int32_t cfa_offset;
	int32_t return_offset, fp_offset; /* from the CFA */
	uint8_t kind;
	uint8_t status; /* for SHORT_RULE_ENDS_WALK */
	bool inferred, requires_frame_pointer;
};

struct location_key {
	uint64_t pc;
	uint64_t module_and_mode;
};

struct rule_cache {
	/* Each set fills one cache line with two entries, the newer one first. */
	struct rule_cache_entry {
		struct location_key key;
		struct short_rule rule;
	} sets[1 << RULE_CACHE_SET_BITS][2];
	/* The rule that was last used at a stack pointer: see rule_cache_find_at(). */
	struct rule_cache_entry recent[RECENT_RULE_COUNT];
	struct row_cache_entry {
		struct location_key key;
		enum unwind_status status;
		struct row row;
	} rows[1 << ROW_CACHE_BITS];
	struct row_finder finder;
	unsigned int added_bits; /* to RULE_CACHE_FIRST_BITS */
	uint64_t fills;
	uint64_t slow_lookups; /* counts all lookups except hits on short rules */
};

static inline struct location_key location_key(const struct code_location *location)
{
	return (struct location_key){ location->pc,
				      (uint64_t)location->module->id << 1 | location->interrupted };
}

static inline bool location_key_equal(struct location_key a, struct location_key b)
{
	return a.pc == b.pc && a.module_and_mode == b.module_and_mode;
}

/* Fibonacci hashing */
static inline size_t location_key_hash(struct location_key key, unsigned int bits)
{
	return (key.pc ^ key.module_and_mode << 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline size_t rule_cache_set_of(const struct rule_cache *cache, struct location_key key)
{
	return location_key_hash(key, RULE_CACHE_FIRST_BITS + cache->added_bits);
}

const struct short_rule *rule_cache_fill(struct rule_cache *cache,
					 const struct code_location *location);

/* Returns NULL if the rule is not in the cache. */
static inline const struct short_rule *rule_cache_find(const struct rule_cache *cache,
						       const struct code_location *location)
{
	struct location_key key = location_key(location);
	const struct rule_cache_entry *set = cache->sets[rule_cache_set_of(cache, key)];

	if (location_key_equal(set[0].key, key))
		return &set[0].rule;
	return location_key_equal(set[1].key, key) ? &set[1].rule : NULL;
}

/*
 * Does the same for a frame at @sp. Successive samples of a thread share their outer frames, so the
 * rule is usually the one that was last used there. The CPU can then go on to the next frame before
 * the return address has arrived from memory, since that is needed only for the comparison.
 */
static inline const struct short_rule *
rule_cache_find_at(struct rule_cache *cache, const struct code_location *location, uint64_t sp)
{
	struct rule_cache_entry *recent = &cache->recent[sp / STACK_ALIGNMENT % RECENT_RULE_COUNT];

	if (!location_key_equal(recent->key, location_key(location))) {
		const struct short_rule *rule = rule_cache_find(cache, location);

		if (!rule)
			return NULL;
		*recent = (struct rule_cache_entry){ location_key(location), *rule };
	}
	return &recent->rule;
}

/* @cache starts as zeros. The result is valid until the next call on it. */
static inline const struct short_rule *rule_cache_short_rule(struct rule_cache *cache,
							     const struct code_location *location)
{
	return rule_cache_find(cache, location) ?: rule_cache_fill(cache, location);
}

enum unwind_status rule_cache_row(struct rule_cache *cache, const struct code_location *location,
				  const struct row **row);
