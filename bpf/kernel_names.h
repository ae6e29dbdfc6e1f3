/*
 * Names the kernel frames that lie outside the kernel proper, at the moment of the sample.
 *
 * A module or a BPF program may be unloaded before the daemon reads the sample, and another may
 * take its addresses. So the name goes into the ring ahead of the sample, as a struct kernel_name.
 */
#pragma once

#include "bpf/maps.h"
#include "bpf/ring.h"

#define NAMED_BITS 12

/* The daemon sets these before the first sample. */
uint64_t kernel_text_start, kernel_text_size;
uint64_t last_module_load;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct kernel_name);
} name_buffers SEC(".maps");

/*
 * The addresses in modules whose names the daemon has. The kernel finds such a name by reading the
 * module's whole symbol table, which is too slow for every sample. It finds a BPF program in a
 * tree, so those are named each time.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << NAMED_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} named_addresses SEC(".maps");

/* Changes when other code may be at @address, and before the daemon forgets its name. */
static inline uint64_t name_fingerprint(uint64_t address, uint64_t time)
{
	uint64_t code;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)address);
	return (((address * GOLDEN_RATIO_64 ^ code) * GOLDEN_RATIO_64 ^ last_module_load) *
		GOLDEN_RATIO_64) ^
	       time >> KERNEL_NAME_LIFETIME_SHIFT;
}

/* Returns 1 if the ring is full. Global, so that the verifier walks it once. */
__noinline int kernel_name_send(uint64_t address, uint64_t time)
{
	static const char format[] = "%pS";
	uint32_t only = 0, index = address * GOLDEN_RATIO_64 >> (64 - NAMED_BITS);
	uint64_t *named = bpf_map_lookup_elem(&named_addresses, &index);
	uint64_t fingerprint = name_fingerprint(address, time);
	struct kernel_name *name = bpf_map_lookup_elem(&name_buffers, &only);

	if (!named || !name || *named == fingerprint)
		return 0;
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
			 settings.wake_shift, false))
		return 1;
	if (name->text[size - 2] == ']')
		*named = fingerprint;
	return 0;
}

/* Sends the names for the record in this CPU's slot. Returns 1 if the ring is full. */
__noinline int kernel_names_send(void)
{
	struct slot *slot = slot_of_this_cpu();

	if (!slot)
		return 0;

	const uint64_t *frames =
		(uint64_t *)(slot->data + (settings.interrupted_registers ? INTERRUPTED_SIZE : 0));

	for (uint32_t i = 0; i < MAX_KERNEL_FRAMES && i < slot->record.kernel_frame_count; i++) {
		uint64_t address = kernel_frame_address(frames, i);

		if (address && address - kernel_text_start >= kernel_text_size &&
		    kernel_name_send(address, slot->record.time))
			return 1;
	}
	return 0;
}
