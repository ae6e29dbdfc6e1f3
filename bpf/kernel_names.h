/*
 * Names the kernel frames that lie outside the kernel proper, at the moment of the sample.
 *
 * A module or a BPF program may be unloaded before user space reads the sample, and another may
 * take its addresses. So the name goes into the ring ahead of the sample, as a struct kernel_name.
 */
#pragma once

#include "bpf/maps.h"
#include "bpf/ring.h"

#define NAMED_BITS 12

/* The loader sets these before the first sample. */
uint64_t kernel_text_start, kernel_text_size;
uint64_t last_module_load;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct kernel_name);
} name_buffers SEC(".maps");

/*
 * The addresses in modules whose names have been sent. The kernel finds such a name by reading the
 * module's whole symbol table, which is too slow for every sample. It finds a BPF program in a
 * tree, so those are named each time.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << NAMED_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} named_addresses SEC(".maps");

/* Changes when other code may be at @address, and before the reader forgets its name. */
static inline uint64_t name_fingerprint(uint64_t address, uint64_t time)
{
	uint64_t code;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)address);
	return (((address * GOLDEN_RATIO_64 ^ code) * GOLDEN_RATIO_64 ^ last_module_load) *
		GOLDEN_RATIO_64) ^
	       time >> KERNEL_NAME_LIFETIME_SHIFT;
}

/* Returns false if the ring is full. */
static inline bool kernel_name_send(uint64_t address, uint64_t time)
{
	static const char format[] = "%pS";
	uint32_t only = 0, index = hash_slot(address, NAMED_BITS);
	uint64_t *named = bpf_map_lookup_elem(&named_addresses, &index);
	uint64_t fingerprint = name_fingerprint(address, time);
	struct kernel_name *name = bpf_map_lookup_elem(&name_buffers, &only);

	if (!named || !name || *named == fingerprint)
		return true;
	name->address = address;
	name->time = time;
	name->last_module_load = last_module_load;

	/* The size includes the NUL. */
	uint64_t size = bpf_snprintf(name->text, sizeof(name->text), format, &name->address,
				     sizeof(name->address));

	barrier_var(size);
	if (size < 2 || size > sizeof(name->text)) {
		name->text[0] = name->text[1] = '\0';
		size = 2;
	}
	if (!ring_output(&samples, name, __builtin_offsetof(struct kernel_name, text) + size,
			 bpf_config.wake_shift, false))
		return false;
	if (name->text[size - 2] == ']')
		*named = fingerprint;
	return true;
}

enum name_outcome {
	NAME_DONE,
	NAME_RING_FULL,
	NAME_PAST_LAST_FRAME,
};

/* Names kernel frame @index of the record in this CPU's slot. Returns an enum name_outcome. */
__noinline int kernel_frame_name_send(uint64_t index)
{
	struct slot *slot = slot_of_this_cpu();

	barrier_var(index);
	if (!slot || index >= MAX_KERNEL_FRAMES || index >= slot->record.kernel_frame_count)
		return NAME_PAST_LAST_FRAME;

	uint64_t address = kernel_frame_address(kernel_frames_of(slot), index);

	if (!address || address - kernel_text_start < kernel_text_size)
		return NAME_DONE;
	return kernel_name_send(address, slot->record.time) ? NAME_DONE : NAME_RING_FULL;
}

/*
 * Returns false if the ring is full. The verifier walks each turn of the loop, so the body is a
 * single call.
 */
__noinline int kernel_names_send(void)
{
	int outcome = NAME_DONE;

#pragma nounroll
	for (uint64_t i = 0; i < MAX_KERNEL_FRAMES && outcome == NAME_DONE; i++)
		outcome = kernel_frame_name_send(i);
	return outcome != NAME_RING_FULL;
}

SEC("raw_tp/module_load")
int follow_module(void *unused)
{
	last_module_load = bpf_ktime_get_ns();
	return 0;
}

struct kernel_name kernel_name;

/*
 * This program is never attached. User space runs it for each address that needs a name, which is
 * far cheaper than reading /proc/kallsyms. For the address 0, it picks a function of the kernel
 * proper.
 */
SEC("raw_tp")
int name_kernel_address(uint64_t *arguments)
{
	static const char format[] = "%ps";
	struct task_struct *task = bpf_get_current_task_btf();

	kernel_name.address = arguments[0] ?: (uint64_t)BPF_CORE_READ(task, restart_block.fn);
	bpf_snprintf(kernel_name.text, sizeof(kernel_name.text), format, &kernel_name.address,
		     sizeof(kernel_name.address));
	return 0;
}
