/*
 * Finds the piece of generated code, which HotSpot calls a blob, that holds an address. An nmethod
 * is the blob of one compiled method. See memory/heap.cpp and code/codeBlob.hpp in OpenJDK.
 */
#pragma once

#include "daemon/runtimes/hotspot/vm_structs.h"

#define JVM_MAX_HEAPS 4
#define BLOB_NAME_SIZE 48

struct code_heap {
	uint64_t object; /* the CodeHeap */
	uint64_t start, end, segment_map;
	uint32_t segment_shift;
};

struct code_layout {
	struct code_heap heaps[JVM_MAX_HEAPS];
	uint32_t heap_count;
	uint64_t start, end; /* of all heaps */
	/* In 25, the places within a blob are offsets. Before, most are addresses. */
	bool has_offsets;

	/* The rest are the offsets of fields, and the sizes of types. */
	struct {
		int32_t size, committed_end;
	} heap;
	struct {
		int32_t size, is_used;
	} block;
	struct {
		int32_t name, size, code, frame_size, frame_complete;
	} blob;
	struct {
		int32_t method, compile_id, verified_entry, osr_entry, stubs, original_pc;
		int32_t deopt_handlers[2];
	} nmethod;
};

enum blob_kind {
	BLOB_STUB,	  /* any other code that is called and returns */
	BLOB_COMPILED,	  /* a Java method */
	BLOB_NATIVE,	  /* calls a native method, and keeps a frame pointer */
	BLOB_DISPATCH,	  /* jumps on without touching the stack */
	BLOB_ADAPTER,	  /* moves the arguments and the return address, and jumps on */
	BLOB_INTERRUPT,	  /* is entered without a call, for a safepoint or an exception */
	BLOB_DEOPTIMISER, /* likewise, and replaces its caller by interpreted frames */
};

struct jvm_blob {
	uint64_t start, end, code;
	uint64_t id; /* tells the blob from the next one at its address; an nmethod's compile id */
	uint32_t kind;
	uint32_t frame_size;	/* with the return address; 0 if the blob does not say */
	int32_t frame_complete; /* the offset in the code at which the frame is built, or -1 */
	char name[BLOB_NAME_SIZE];

	/* These are set only for an nmethod. */
	uint64_t method, verified_entry, osr_entry;
	uint64_t stubs; /* small pieces of code from here on serve the calls of the method */
	/* A deoptimised frame returns to one of these, and has its true pc in a slot. */
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset;
};

bool code_layout_init(struct code_layout *layout, struct jvm_memory *memory,
		      const struct vm_structs *structs, unsigned int version);

/* Returns the start of the blob that holds @address, or 0. */
uint64_t code_heap_find(struct jvm_memory *memory, const struct code_layout *layout,
			uint64_t address);

/* @start must be from code_heap_find(). Returns false if that block is free, or is not valid. */
bool jvm_blob_read(struct jvm_memory *memory, const struct code_layout *layout, uint64_t start,
		   struct jvm_blob *blob);
