/*
 * A slot is the buffer in which a record is put together. The verifier checks global functions one
 * at a time, and they cannot be passed a slot, so each of them looks the current one up.
 *
 * Each CPU has a slot. That is enough for the programs of perf events, which never run within one
 * another. The program of another hook can be interrupted or preempted, so in a run that has such
 * hooks, a capture claims its slot, and takes a spare one if its CPU's is busy.
 */
#pragma once

#include "bpf/maps.h"

#define BORROWER_BITS 10

/* The values of a per-CPU map cannot be as large as a struct slot. The spare slots come last. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} slots SEC(".maps");

/* A task that is using a spare slot. */
struct borrower {
	uint64_t task;
	uint32_t claims, slot;
};

CACHE(borrowers, struct borrower, BORROWER_BITS, borrower_of)

static __always_inline uint32_t current_slot_index(void)
{
	if (bpf_config.spare_slots) {
		uint64_t task = bpf_get_current_task();
		const struct borrower *borrower = borrower_of(task);

		if (borrower && borrower->task == task)
			return borrower->slot;
	}
	return bpf_get_smp_processor_id();
}

static __always_inline struct slot *slot_at(uint32_t index)
{
	return bpf_map_lookup_elem(&slots, &index);
}

static __always_inline struct slot *current_slot(void)
{
	return slot_at(current_slot_index());
}

/*
 * Defines a map with one entry for each slot, and the function @current that finds the entry of the
 * current slot. The loader sets the number of entries.
 */
#define SLOT_SCRATCH(map, entry_type, current)                                                     \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__type(key, uint32_t);                                                             \
		__type(value, entry_type);                                                         \
	} map SEC(".maps");                                                                        \
                                                                                                   \
	static __always_inline entry_type *current(void)                                           \
	{                                                                                          \
		uint32_t index = current_slot_index();                                             \
                                                                                                   \
		return bpf_map_lookup_elem(&map, &index);                                          \
	}

/* Linux 5.15 has no other atomic operation than this addition on arm64 and POWER. */
static __always_inline bool claim_try(uint32_t *claims)
{
	__sync_fetch_and_add(claims, 1);
	if (*(volatile uint32_t *)claims == 1)
		return true;
	__sync_fetch_and_add(claims, -1);
	return false;
}

/* Makes a free slot the current one. Returns false if there is none. */
__noinline int free_slot_claim(void)
{
	uint64_t task = bpf_get_current_task();
	struct borrower *borrower = bpf_config.spare_slots ? borrower_of(task) : NULL;
	struct slot *slot = slot_at(bpf_get_smp_processor_id());

	if (!borrower || !slot)
		return false;

	bool is_nested = borrower->task == task;

	if (!is_nested && claim_try(&slot->claims))
		return true;
	if (!is_nested && !claim_try(&borrower->claims))
		return false;
#pragma nounroll
	for (uint32_t i = 0; i < bpf_config.spare_slots; i++) {
		slot = slot_at(bpf_config.cpu_count + i);
		if (slot && claim_try(&slot->claims)) {
			slot->outer_slot = is_nested ? borrower->slot : 0;
			borrower->slot = bpf_config.cpu_count + i;
			*(volatile uint64_t *)&borrower->task = task;
			return true;
		}
	}
	if (!is_nested)
		__sync_fetch_and_add(&borrower->claims, -1);
	return false;
}

/* Returns NULL if all slots are busy. */
static __always_inline struct slot *slot_claim(void)
{
	return !bpf_config.spare_slots || free_slot_claim() ? current_slot() : NULL;
}

static __always_inline void slot_release(struct slot *slot)
{
	if (!bpf_config.spare_slots)
		return;

	uint64_t task = bpf_get_current_task();
	struct borrower *borrower = borrower_of(task);

	if (borrower && borrower->task == task) {
		if (slot->outer_slot) {
			borrower->slot = slot->outer_slot;
		} else {
			*(volatile uint64_t *)&borrower->task = 0;
			__sync_fetch_and_add(&borrower->claims, -1);
		}
	}
	__sync_fetch_and_add(&slot->claims, -1);
}

static inline uint64_t *kernel_frames_of(struct slot *slot)
{
	return (uint64_t *)(slot->data + (bpf_config.interrupted_registers ? INTERRUPTED_SIZE : 0));
}
