/* The programs' settings and maps. The daemon sets the sizes that are left out here. */
#pragma once

#include "bpf/kernel.h"

const volatile struct settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Indexed by CPU. A per-CPU map's values cannot be this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, COUNTER_COUNT);
	__type(key, uint32_t);
	__type(value, uint64_t);
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_state);
} tasks SEC(".maps");

/* The ids of tasks that ran before we did, and so carry no mark. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, uint32_t);
	__type(value, uint8_t);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} target_cgroup SEC(".maps");

/* The program that goes on after a sample of user mode, to read vector registers. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} sequel SEC(".maps");

/* What we last woke the daemon for: see is_news(). A collision costs one more wake-up. */
#define ANNOUNCED_BITS 12

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << ANNOUNCED_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} announced SEC(".maps");

/* Multiplying by this spreads a key over the upper bits (Fibonacci hashing). */
#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15

static inline void count_many(uint32_t counter, uint64_t number)
{
	uint64_t *value = bpf_map_lookup_elem(&counters, &counter);

	if (value)
		*value += number;
}

static inline void count(uint32_t counter)
{
	count_many(counter, 1);
}

static inline uint64_t min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* How many bytes of its page lie at and after @address. */
static inline uint64_t page_rest(uint64_t address)
{
	uint64_t page_size = 1ul << settings.page_shift;

	return page_size - (address & (page_size - 1));
}

static inline struct slot *slot_of_this_cpu(void)
{
	uint32_t cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&slots, &cpu);
}

static inline uint64_t *kernel_frames_of(struct slot *slot)
{
	return (uint64_t *)(slot->data + (settings.interrupted_registers ? INTERRUPTED_SIZE : 0));
}
