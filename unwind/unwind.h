/*
 * The unwinder: registers, stack bytes and a lookup of code in; frames out.
 *
 * It does no I/O and never logs. Threads may share modules, but not an unwinder. All input is
 * untrusted. It reports no frame that it has not derived from the one before, and a walk that does
 * not reach the outermost frame says why.
 */
#pragma once

#include "unwind/frame.h"
#include "unwind/module.h"
#include "unwind/policy.h"
#include "unwind/tables/go/stacks.h"

/* One executable mapping. */
struct code_region {
	uint64_t start, end;
	uint64_t bias;		     /* run-time less link-time addresses */
	struct module *module;	     /* NULL if the code's bytes are not to be had */
	enum unwind_status why_none; /* then, why; with UNWIND_NO_INFO, frame records are tried */
	void *owner;		     /* the caller's name for it, copied into frames */
};

struct unwind_input {
	const struct arch *arch; /* NULL for one that we do not unwind: then only the pc counts */
	struct registers registers;
	uint16_t streaming_granules; /* VG in SME's streaming mode; 0 if the thread has not used SME
				      */
	struct stack stack;
	bool stack_cut; /* the copy stopped at a limit of size */
	/* The stack pointer that the kernel gave the process and this thread; 0 if unknown. */
	uint64_t process_origin, thread_origin;
	uint64_t thread_origin_pc;
	struct span
		code; /* a few bytes from the pc on, for code that is in no file; may be empty */
	struct go_stacks go;

	/* Called only when the walk leaves the region that it was in. */
	bool (*find_region)(void *context, uint64_t address, struct code_region *region);
	/*
	 * Optional. Whether find_region() would know @address without a search. It is asked first
	 * about words of the stack, most of which are data.
	 */
	bool (*is_code)(void *context, uint64_t address);
	/* Optional. Reads code that is in no file. */
	bool (*read_code)(void *context, uint64_t address, void *bytes, size_t size);
	/*
	 * Optional. Asked after each step that may have been slow: each is bounded, but a stack can
	 * have 100,000 of the worst. A walk that never asks has taken some microseconds.
	 */
	bool (*has_time)(void *context);
	void *context;

	/* Recover every register in every frame. Slower, same frames: tests compare the two. */
	bool general_only;
};

struct unwinder;

/* @policy may be NULL, for the default. */
struct unwinder *unwinder_new(const struct unwind_policy *policy);
void unwinder_free(struct unwinder *unwinder);

/* Takes all the memory of its caches now. Otherwise that comes page by page, over hours. */
void unwinder_populate(struct unwinder *unwinder);

/* Room for the frames of any true stack of @stack_size bytes. */
static inline size_t unwind_frame_capacity(size_t stack_size)
{
	return stack_size / sizeof(uint32_t) + 64;
}

/* Stores at least one frame, leaf first. Returns UNWIND_COMPLETE, or why the walk ended early. */
enum unwind_status unwind(struct unwinder *unwinder, const struct unwind_input *input,
			  struct frame *frames, size_t capacity, size_t *count);
