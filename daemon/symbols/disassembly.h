/*
 * Asks the DWARF worker for the instructions in a range of an image's code, and checks its answer.
 *
 * Every byte of the range belongs to exactly one item of the answer. Bytes that are not an
 * instruction are an item too, so a listing never skips any.
 */
#pragma once

#include "daemon/symbols/dwarf_worker.h"

#define MAX_DISASSEMBLED_SIZE (1 << 20)

/* What is known of one byte before it is decoded. */
enum {
	BYTE_STARTS_INSTRUCTION = 1, /* a sample was taken there, or a jump leads there */
	BYTE_IS_DATA = 2,
	BYTE_IS_THUMB = 4,
};

/* The question is this, then `size` bytes of code, and then as many bytes of those flags. */
struct code_query {
	uint64_t address;
	uint32_t size;
	uint16_t machine;
	uint8_t word_size;
	bool uses_intel_syntax;
	bool finds_data; /* no symbols say where Arm code has constants */
};

enum code_item_kind {
	ITEM_PLAIN,
	ITEM_JUMP, /* these two have a `target`, which is left out of their text */
	ITEM_CALL,
	ITEM_REFERENCE, /* x86-64's operand at `target`, which it gives relative to the pc */
	ITEM_DATA,
	ITEM_UNKNOWN,
	ITEM_KIND_COUNT
};

/* The answer is a list of these. It is empty if the worker cannot load LLVM. */
struct code_item {
	uint64_t address, target;
	uint8_t size, kind;
	/* It follows unknown bytes, and nothing confirms that an instruction starts here. */
	uint8_t is_uncertain;
	char text[109];
};

struct code_items {
	struct code_item *items;
	size_t count, capacity;
};

struct code_range {
	uint64_t start, end;	 /* link-time addresses */
	const uint64_t *sampled; /* addresses at which the processor was stopped */
	size_t sampled_count;
	bool uses_intel_syntax;
};

/* Fills the empty @items. @guessed_set is set if nothing said whether the code is Arm or Thumb. */
int disassembly_find(struct dwarf_worker *worker, struct symbol_files *files,
		     const struct code_range *range, struct code_items *items, bool *guessed_set);
