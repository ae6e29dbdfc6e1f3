/*
 * One piece of generated code, as a jitdump describes it: a name, and perhaps lines and an unwind
 * table. Positions are offsets from the start of the code, so they still hold after it has moved.
 */
#pragma once

#include <sys/types.h>

#include "unwind/arch/arch.h"
#include "unwind/row.h"

struct jit_line {
	uint32_t offset, line; /* the line holds from that offset up to the next entry's */
	const char *file;
};

struct jit_function {
	/* Any thread may take a reference, but only the main thread drops them. */
	_Atomic unsigned int references;
	uid_t owner; /* the user who chose its name */
	uint64_t size;
	const char *name;
	const struct jit_line *lines; /* ascending */
	size_t line_count;
	struct span eh_frame; /* its address counts from the start of the code */
	const uint8_t *code;  /* `size` bytes, or NULL if they were not kept */
	const struct arch *arch;
	size_t bytes; /* the memory that all of this takes */
};

/* Copies @model and all that it points to. Returns the first reference. */
struct jit_function *jit_function_new(const struct jit_function *model);

static inline struct jit_function *jit_function_ref(struct jit_function *function)
{
	function->references++;
	return function;
}

/* Accepts NULL. */
void jit_function_unref(struct jit_function *function);

/* The memory that all functions take together. */
size_t jit_functions_bytes(void);

/* Returns NULL if the code at @offset has no line. */
const struct jit_line *jit_function_line(const struct jit_function *function, uint64_t offset);

/* Returns whether the function's table has a row for @offset. The row points into the function. */
bool jit_function_row(const struct jit_function *function, uint64_t offset, struct row *row);
