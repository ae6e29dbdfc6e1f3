/* The state of a walk of CPython's frames, and its reads of the interpreter's memory. */
#pragma once

#include "bpf/portable.h"

#define PYTHON_MAX_READ_SIZE 4096
#define PYTHON_CODE_CACHE_BITS 6

/* What a frame needs to know of its code object. */
struct python_code {
	uint64_t address, time; /* the entry holds for the sample of that time only */
	uint64_t key;		/* 0 if the code could not be verified or sent */
	uint64_t bytecode_size, copies;
	int64_t first_traceable; /* in bytes */
};

/*
 * One for each slot. The state lives in a map, where the verifier does not follow its values, so it
 * checks each step only once.
 */
struct python_walk {
	struct recipe recipe;
	uint64_t time, tls_base;
	uint32_t pid;

	uint32_t threads_left;
	uint64_t interpreter, thread; /* where the search for the thread's state has got to */
	uint8_t has_thread;

	uint8_t in_first_group, group_has_frames, last_was_entry;
	uint64_t frame;
	uint64_t cframe, outer_cframe, outer_frame; /* the group ends before `outer_frame` */
	uint64_t landmark, steps;		    /* for Brent's detection of cycles */

	uint64_t send_budget;
	uint64_t stamp;
	uint64_t last_file, last_file_stamp;
	struct python_code codes[1 << PYTHON_CODE_CACHE_BITS];

	/* python_read() fills the following buffers. */
	uint64_t word;
	uint8_t header[PYTHON_MAX_HEADER_SIZE + sizeof(uint64_t)]; /* of a frame or of code */
	/* The start of a string or of bytes, which `text` describes. */
	uint8_t object[PYTHON_MAX_HEADER_SIZE + PYTHON_MAX_TEXT_SIZE + sizeof(uint64_t)];
	struct python_text text;
	uint64_t text_offset;
	struct python_code_record record;
	uint8_t record_data[2 * PYTHON_MAX_TEXT_SIZE + PYTHON_MAX_LINES_SIZE];

	uint64_t count;
	struct python_stack stack;
	struct python_entry entries[PYTHON_MAX_ENTRIES];
};

SLOT_SCRATCH(python_walks, struct python_walk, current_python_walk)

#define WALK_OFFSET(field) __builtin_offsetof(struct python_walk, field)

/* Copies user memory to @offset in the current struct python_walk. */
__noinline int python_read(uint64_t offset, uint64_t size, uint64_t address)
{
	struct python_walk *walk = current_python_walk();

	barrier_var(offset);
	barrier_var(size);
	/* A read that faults costs a microsecond, so first refuse what cannot be a pointer. */
	if (!walk || offset > WALK_OFFSET(count) || size > PYTHON_MAX_READ_SIZE ||
	    address < 0x10000 || address >> 56)
		return false;
	if (!bpf_probe_read_user((uint8_t *)walk + offset, size, (void *)address))
		return true;

	struct slot *slot = current_slot();
	uint64_t staged = slot ? hidden_stage(slot, size, address) : NOT_STAGED;

	/* Older verifiers forget the bounds of a value that was spilled during the calls. */
	barrier_var(offset);
	barrier_var(size);
	barrier_var(staged);
	return slot && staged <= SLOT_DATA_LIMIT(bpf_config.max_stack) &&
	       offset <= WALK_OFFSET(count) && size <= PYTHON_MAX_READ_SIZE &&
	       !bpf_probe_read_kernel((uint8_t *)walk + offset, size, slot->data + staged);
}

/* Returns 0 if the word cannot be read. */
static __always_inline uint64_t python_word(struct python_walk *walk, uint64_t address)
{
	return python_read(WALK_OFFSET(word), sizeof(uint64_t), address) ? walk->word : 0;
}

/* The field at a layout's @offset in one of the walk's buffers. The mask is for the verifier. */
#define FIELD(type, buffer, offset)                                                                \
	(*(const type *)((buffer) + ((offset) & (PYTHON_MAX_HEADER_SIZE - 1))))
