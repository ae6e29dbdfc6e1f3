/* What the sampler saves of CPython. This is part of bpf/abi.h, which defines the integer types. */
#pragma once

#include "bpf/runtimes/python_layout.h"

/* A frame takes one entry, and each entry into the interpreter from C takes one more. */
#define PYTHON_MAX_ENTRIES 4000
/* The most bytes that are copied of a name or a file name, and of a line table. */
#define PYTHON_MAX_TEXT_SIZE 1024
#define PYTHON_MAX_LINES_SIZE (32 << 10)

enum python_entry_kind {
	PYTHON_FRAME,
	PYTHON_UNKNOWN, /* one or more frames that could not be verified */
	/* Ends the group of frames that one call of the interpreter runs, from 3.11 on. */
	PYTHON_MARK,
};

struct python_entry {
	/* The key of a frame's code, or the address of a mark, which is in that call's C frame. */
	uint64_t value;
	int32_t position; /* a byte offset in the bytecode; negative before the first instruction */
	uint32_t kind;
};

enum python_ending {
	PYTHON_WHOLE,	 /* also for a thread that has no frames */
	PYTHON_BROKEN,	 /* a link led to memory that cannot be read, or round in a circle */
	PYTHON_TOO_DEEP, /* past PYTHON_MAX_ENTRIES */
};

/* The start of SECTION_PYTHON. The entries follow it, leaf first. */
struct python_stack {
	uint64_t root;	 /* that of the recipe */
	uint64_t cframe; /* the innermost, from 3.10 to 3.12 */
	uint64_t ending;
};

struct python_text {
	uint32_t size;	/* of the bytes that were copied */
	uint16_t width; /* of a character */
	uint16_t is_cut;
};

/* A record of its own. The bytes of the name, the file and the line table follow it. */
struct python_code_record {
	struct code_record header;
	uint32_t minor;
	int32_t first_line;
	struct python_text name, file, lines;
};
