/*
 * Code that the fuzzers share. Each *_fuzz.c is one libFuzzer program, and
 * docs/development/fuzzing.md lists them.
 */
#pragma once

#include "daemon/base/memory.h"
#include "unwind/unwind.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the descriptor of a file that holds @data. */
int fuzz_file(const uint8_t *data, size_t size);
FILE *fuzz_sink(void);

/*
 * Walks from @pc in @module over @stack, by short rules and by the general path,
 * and aborts unless the two agree.
 */
void fuzz_walk(struct module *module, const struct unwind_policy *policy, uint64_t pc,
	       struct span stack);

/*
 * An input for the unwinder: a byte for the architecture, one for the policy, and then parts that
 * each follow a 32-bit address and a 16-bit size. The first part is code. seeds.py makes these from
 * real programs.
 */
struct parts {
	struct cursor input;
	struct module module;
	struct unwind_policy policy;
	ARRAY(void *) blocks;
};

void parts_init(struct parts *parts, const uint8_t *data, size_t size);
void parts_deinit(struct parts *parts);

/* Copies the next part to its own block, so that the address sanitizer sees any overrun. */
struct span parts_next(struct parts *parts);

/* module_add_source() for the module of @parts. */
void parts_add_source(struct parts *parts, const struct row_source *source, const void *table,
		      size_t size);

/*
 * Adds the instructions as the last row source, takes the last part as the stack, and walks from
 * several addresses in the first segment.
 */
void parts_walk(struct parts *parts);
