/*
 * Names the kernel frames that lie outside the kernel proper, at the moment of the sample.
 *
 * A module or a BPF program may be unloaded before user space reads the sample, and another may
 * take its addresses. So the name goes into the ring ahead of the sample, as a struct kernel_name.
 */
#pragma once

#include "bpf/ring.h"
#include "bpf/slots.h"

#define NAMED_BITS 12

SLOT_SCRATCH(name_buffers, struct kernel_name, current_name_buffer)

/*
 * The addresses in modules whose names have been sent. The kernel finds such a name by reading the
 * module's whole symbol table, which is too slow for every sample. It finds a BPF program in a
 * tree, so those are named each time.
 */
CACHE(named_addresses, uint64_t, NAMED_BITS, named_address_of)

/* Changes when other code may be at @address, and before the reader forgets its name. */
static inline uint64_t name_fingerprint(uint64_t address, uint64_t time)
{
	uint64_t code;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)address);
	return (((address * GOLDEN_RATIO_64 ^ code) * GOLDEN_RATIO_64 ^
		 variables.last_module_load) *
		GOLDEN_RATIO_64) ^
	       time >> KERNEL_NAME_LIFETIME_SHIFT;
}

/* Returns false if the ring is full. */
static inline bool kernel_name_send(uint64_t address, uint64_t time)
{
	static const char format[] = "%pS";
	uint64_t *named = named_address_of(address);
	uint64_t fingerprint = name_fingerprint(address, time);
	struct kernel_name *name = current_name_buffer();

	if (!named || !name || *named == fingerprint)
		return true;
	name->address = address;
	name->time = time;
	name->last_module_load = variables.last_module_load;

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

static inline bool is_in_kernel_proper(uint64_t address)
{
	return address - variables.kernel_text_start < variables.kernel_text_size;
}

enum name_outcome {
	NAME_DONE,
	NAME_RING_FULL,
	NAME_PAST_LAST_FRAME,
};

/* Names kernel frame @index of the record in the current slot. Returns an enum name_outcome. */
__noinline int kernel_frame_name_send(uint64_t index)
{
	struct slot *slot = current_slot();

	barrier_var(index);
	if (!slot || index >= MAX_KERNEL_FRAMES || index >= slot->record.kernel_frame_count)
		return NAME_PAST_LAST_FRAME;

	uint64_t address = kernel_frame_address(kernel_frames_of(slot), index);

	if (!address || is_in_kernel_proper(address))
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
