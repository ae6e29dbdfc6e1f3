/*
 * Reads the few instructions after an address, to see how far the frame there is from its full
 * size. HotSpot gives that size, but it holds only between the prologue and the epilogue, and only
 * while the code has pushed nothing.
 */
#pragma once

#include "daemon/runtimes/hotspot/code_heap.h"
#include "daemon/runtimes/hotspot/convention.h"
#include "unwind/code/path.h"

/* The caller's registers, in terms of the present ones. */
struct frame_exit {
	struct value sp, pc, fp;
};

struct frame_shape {
	enum {
		SHAPE_UNKNOWN,
		SHAPE_EXACT, /* `exit` holds */
		SHAPE_WHOLE, /* the frame has its full size, and perhaps `pushed` bytes more */
	} kind;
	int32_t pushed;
	/*
	 * A computed jump comes before any call. Then `exit` is what holds if the code has taken
	 * the return address off the stack by then, as it does to pass on an exception.
	 */
	bool ends_in_jump;
	struct frame_exit exit;
};

/* The exit of a frame that ends with a record, at @offset from the register @base. */
struct frame_exit exit_by_record(unsigned int base, int32_t offset);

/* The exit of code that has just been called. */
struct frame_exit exit_at_entry(const struct arch *arch);

/* Returns false if a register or a word of the stack is missing. */
bool frame_exit_apply(const struct frame_exit *way, const struct arch *arch,
		      const struct stack *stack, const struct registers *registers,
		      struct registers *caller);

/* @code starts at the address in question, which is in @blob. */
struct frame_shape frame_shape_find(const struct arch *arch, const struct jvm_blob *blob,
				    const struct span *code);

/* Whether @pc is in the part of an nmethod that builds its frame. */
bool is_in_prologue(const struct jvm_blob *blob, uint64_t pc);

/* @code starts where the interpreter has taken down its frame. Finds its jump to the caller. */
bool interpreter_exit_find(const struct arch *arch, const struct span *code,
			   struct frame_exit *way);
