/* The sampler's configuration and shared maps. The loader sets the sizes that are left out. */
#pragma once

#include "bpf/kernel.h"

const volatile struct bpf_config bpf_config;
/* All objects share their variables, which must therefore be this one structure. */
struct bpf_variables variables;

#include "bpf/arithmetic.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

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

/* A bit for the id of each target that ran before the sampler was loaded, and has no storage. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_TASK_ID / TARGETS_PER_WORD);
	__type(key, uint32_t);
	__type(value, uint64_t);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} target_cgroup SEC(".maps");

/* Defines a direct-mapped cache, and the function @entry_of that finds the entry for a key. */
#define CACHE(map, entry_type, bits, entry_of)                                                     \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(max_entries, 1 << (bits));                                                  \
		__type(key, uint32_t);                                                             \
		__type(value, entry_type);                                                         \
	} map SEC(".maps");                                                                        \
                                                                                                   \
	static __always_inline entry_type *entry_of(uint64_t key)                                  \
	{                                                                                          \
		uint32_t index = hash_slot(key, bits);                                             \
                                                                                                   \
		return bpf_map_lookup_elem(&map, &index);                                          \
	}

/* Defines a map with the one program that a tail call goes to. */
#define TAIL_CALL_TARGET(map)                                                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                             \
		__uint(max_entries, 1);                                                            \
		__type(key, uint32_t);                                                             \
		__type(value, uint32_t);                                                           \
	} map SEC(".maps")

/* The program of vectors.bpf.c that runs after each sample of user mode. */
TAIL_CALL_TARGET(vector_tail_call);

/* The addition is atomic, because one hook can interrupt or preempt another. */
static __always_inline void count_many(uint32_t counter, uint64_t number)
{
	uint64_t *value = bpf_map_lookup_elem(&counters, &counter);

	if (value)
		__sync_fetch_and_add(value, number);
}

static __always_inline void count(uint32_t counter)
{
	count_many(counter, 1);
}

/* Reads the registers of user mode, even while the task is in the kernel. */
static inline void user_registers_read(struct task_struct *task, uint64_t *registers)
{
	bpf_probe_read_kernel(registers, PT_REGS_WORDS * sizeof(*registers),
			      (void *)bpf_task_pt_regs(task));
}
