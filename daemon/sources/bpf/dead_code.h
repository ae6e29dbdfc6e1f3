/*
 * Removes from a BPF program the instructions that its constants make unreachable or unused.
 *
 * The verifier removes them too, but only after several passes over the whole program, and before
 * Linux 6.8 it also verifies each global function that is never called. A run uses few of the
 * sampler's modes and runtimes, so most of that time would go to code that never runs.
 */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>

/* The contents of the frozen map that holds a program's read-only variables. */
struct program_constants {
	int map;
	const uint8_t *bytes;
	size_t size;
};

/*
 * @code is a whole, relocated program for version 3 of the instruction set, and is changed in
 * place. Returns an array that the caller frees. It gives, for each index up to and including
 * @count, the number of earlier instructions that remain.
 */
uint32_t *dead_code_remove(struct bpf_insn *code, size_t count,
			   const struct program_constants *constants);

/*
 * Renumbers records that start with the index of an instruction, as those of functions and lines
 * do, and removes those of removed instructions. Returns how many remain.
 */
uint32_t dead_code_records_remove(void *records, uint32_t count, size_t size,
				  const uint32_t *new_index);
