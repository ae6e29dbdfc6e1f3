/*
 * Appends sections to the record in the current slot. Each run of user memory that can be read
 * without a hole becomes one section, which is called a segment.
 *
 * A range usually takes one read. If that fails, the range has a page that is hidden or was never
 * touched, and the copy goes on page by page. The loops are nested global functions, which the
 * verifier checks one at a time: one flat loop would cost milliseconds at every start, and
 * bpf_loop() needs Linux 5.17.
 */
#pragma once

#include "bpf/portable.h"

#define STEPS_PER_ROUND 16
/* For copy_state.segment_end, while no segment can be extended. */
#define NO_SEGMENT (~0ul)

/*
 * Appends a section other than the stack, and returns its data for the caller to fill in, or NULL
 * if the slot is full. @size is a constant multiple of 8: see MAX_RUNTIME_SECTION_BYTES.
 */
static inline void *section_append(struct slot *slot, uint32_t tag, uint32_t size)
{
	uint64_t offset = slot->copy.used;

	barrier_var(offset);
	if (offset > SLOT_DATA_LIMIT(bpf_config.max_stack))
		return NULL;

	struct section_header *header = (void *)(slot->data + offset);

	*header = (struct section_header){ .size = size, .tag = tag };
	slot->copy.used = offset + sizeof(*header) + size;
	slot->copy.segment_end = NO_SEGMENT;
	return header + 1;
}

/* Returns whether there is more to do. */
__noinline int copy_step(void)
{
	struct slot *slot = current_slot();

	if (!slot || slot->copy.next >= slot->copy.end)
		return false;

	struct copy_state *copy = &slot->copy;
	uint64_t in_page = page_rest(copy->next);
	uint64_t size = min(copy->end - copy->next, copy->by_page ? in_page : STACK_CHUNK_SIZE);
	bool extends = copy->next == copy->segment_end;
	uint64_t segment = extends ? copy->segment : copy->used;
	uint64_t destination = copy->used + (extends ? 0 : sizeof(struct section_header));
	uint64_t limit = SLOT_DATA_LIMIT(bpf_config.max_stack);

	size = min(size, copy->budget);
	/* Keeps the compiler from checking one copy of a value and using another. */
	barrier_var(size);
	barrier_var(segment);
	barrier_var(destination);
	if (!size || size > STACK_CHUNK_SIZE || segment > limit || destination > limit) {
		slot->record.stack_cut = true;
		return false;
	}

	if (!bpf_probe_read_user(slot->data + destination, size, (void *)copy->next) ||
	    (bpf_config.paging.levels && size <= in_page &&
	     hidden_page_read(destination, size, copy->next))) {
		struct section_header *header = (void *)(slot->data + segment);

		if (!extends)
			*header = (struct section_header){ copy->next, .tag = SECTION_STACK };
		header->size += size;
		copy->segment = segment;
		copy->segment_end = copy->next + size;
		copy->used = destination + size;
	} else if (size > in_page) {
		copy->by_page = true;
		return true;
	} else if (copy->stop_at_hole && copy->segment_end == copy->next) {
		return false;
	}
	copy->next += size;
	copy->budget -= size;
	return true;
}

__noinline int copy_round(void)
{
#pragma nounroll
	for (int i = 0; i < STEPS_PER_ROUND; i++) {
		if (!copy_step())
			return false;
	}
	return true;
}

/* With @stop_at_hole, the range is a guess, and ends where readable memory does. */
__noinline int copy_range(uint64_t start, uint64_t end, int stop_at_hole)
{
	struct slot *slot = current_slot();
	uint32_t rounds = (bpf_config.max_stack >> bpf_config.page_shift) / STEPS_PER_ROUND + 2;

	if (!slot)
		return 0;
	slot->copy.next = start & ~7ul;
	slot->copy.end = (end + 7) & ~7ul;
	slot->copy.by_page = false;
	slot->copy.stop_at_hole = stop_at_hole;
	for (uint32_t i = 0; i < rounds && copy_round(); i++)
		;
	return 0;
}
