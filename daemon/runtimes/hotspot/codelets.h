/*
 * Says what state a frame is in at each address of HotSpot's interpreter.
 *
 * The JVM generates the interpreter as it starts, as a row of codelets: one for each bytecode, one
 * for each kind of method entry, and a few more. Their instructions show where a frame is built and
 * where it is taken down. See interpreter/templateInterpreterGenerator.cpp in OpenJDK.
 */
#pragma once

#include "daemon/runtimes/hotspot/convention.h"
#include "daemon/runtimes/hotspot/vm_structs.h"

#define MAX_CODELET_RANGES 1024

enum codelet_state {
	CODELET_ENTERING, /* the frame pointer is still the caller's */
	CODELET_BUILDING, /* the frame has its record, but not yet the caller's stack pointer */
	CODELET_IN_FRAME,
	CODELET_IN_BYTECODE, /* likewise, and a register holds the bytecode pointer */
	CODELET_LEAVING,     /* the frame pointer is the caller's again */
};

struct codelets {
	uint64_t start, end;
	uint32_t count;
	struct codelet_range {
		uint32_t offset, state; /* up to the next offset */
	} ranges[MAX_CODELET_RANGES];
};

/* Returns false if the interpreter cannot be read, or is not finished yet. */
bool codelets_read(struct codelets *codelets, struct jvm_memory *memory,
		   const struct vm_structs *structs, const struct jvm_convention *convention);

static inline bool codelets_hold(const struct codelets *codelets, uint64_t address)
{
	return address >= codelets->start && address < codelets->end;
}

/* The codelets must hold @address. */
enum codelet_state codelet_state_at(const struct codelets *codelets, uint64_t address);
