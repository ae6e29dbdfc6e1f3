/* The sampler's configuration and shared maps. The loader sets the sizes that are left out. */
#pragma once

#include "bpf/kernel.h"

const volatile struct bpf_config bpf_config;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/*
 * A struct slot for each CPU. The values of a per-CPU map cannot be this large. One slot is enough
 * only while no capture can interrupt another on the same CPU.
 */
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

/* The ids of targets that were running before the sampler was loaded, and have no task storage. */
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

/* The program of vectors.bpf.c that runs after each sample of user mode. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} vector_tail_call SEC(".maps");

/* Multiplying by this spreads a key over the upper bits (Fibonacci hashing). */
#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15

/* The entry for @key in a direct-mapped cache of 2^@bits entries. */
static inline uint32_t hash_slot(uint64_t key, uint32_t bits)
{
	return key * GOLDEN_RATIO_64 >> (64 - bits);
}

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
	uint64_t page_size = 1ul << bpf_config.page_shift;

	return page_size - (address & (page_size - 1));
}

static inline struct slot *slot_of_this_cpu(void)
{
	uint32_t cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&slots, &cpu);
}

static inline uint64_t *kernel_frames_of(struct slot *slot)
{
	return (uint64_t *)(slot->data + (bpf_config.interrupted_registers ? INTERRUPTED_SIZE : 0));
}

/* Reads the registers of user mode, even while the task is in the kernel. */
static inline void user_registers_read(struct task_struct *task, uint64_t *registers)
{
	bpf_probe_read_kernel(registers, PT_REGS_WORDS * sizeof(*registers),
			      (void *)bpf_task_pt_regs(task));
}
