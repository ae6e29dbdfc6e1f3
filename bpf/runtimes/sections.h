/* The sections of a sample record. This is part of bpf/abi.h, which defines the integer types. */
#pragma once

/* What a section holds. A language runtime that needs data adds a tag and a structure here. */
enum section_tag {
	SECTION_STACK, /* a run of stack bytes; the only tag that a record may have several times */
	SECTION_GO,    /* struct go_record */
	SECTION_COUNT,
};

/* A slot has this much room for the sections other than the stack, with their headers. */
#define MAX_RUNTIME_SECTION_BYTES 64

/* What Go's runtime knew about the two stacks of a thread. */
struct go_record {
	uint64_t start, end;   /* the bounds of the current goroutine's stack; 0 if there is none */
	uint64_t sp, pc, link; /* the registers that were saved when that stack was left */
	uint64_t system_sp;    /* the stack pointer after a switch to the system stack */
};
