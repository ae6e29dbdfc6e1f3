/*
 * Finds the Java methods that one frame of compiled code stands for.
 *
 * An nmethod has a sorted array of PcDescs. Each leads to a chain of scopes, from the innermost
 * inlined method to the method that was compiled.
 */
#pragma once

#include "daemon/runtimes/hotspot/vm_structs.h"

/* A longer chain is refused. The compilers inline 15 levels, besides those of method handles. */
#define JAVA_MAX_SCOPES 128

/* The offsets of an nmethod's fields. */
struct scope_layout {
	unsigned int version;
	/* In 25 the tables are in two allocations of their own. Before, they follow the code. */
	bool is_separate;
	int32_t method, pcs_offset;
	struct {
		int32_t metadata_offset, scopes, dependencies_offset;
	} within;
	struct {
		int32_t immutable, immutable_size, scopes_offset;
		int32_t mutable, mutable_size, relocations_size;
	} separate;
};

/* The bci of a frame whose place in its method is not known. */
#define NO_BCI (-2)

struct java_scope {
	uint64_t method;
	int32_t bci; /* -1 at the entry of a method */
};

/* @version is the feature release, such as 17. Returns false if the tables lack something. */
bool scope_layout_init(struct scope_layout *layout, const struct vm_structs *structs,
		       unsigned int version);

/* The methods that run in one stretch of an nmethod's code. */
struct java_scopes {
	/* The stretch has the offsets from code_begin() that are above `after`, up to `until`. */
	int32_t after, until;
	uint32_t count;	 /* may be 0 */
	bool has_values; /* of locals or operands, which only calls and safepoint polls record */
	/* The innermost comes first. The last is always that of the nmethod's own method. */
	struct java_scope items[JAVA_MAX_SCOPES];
};

/* Reads the first PcDesc at or after @pc_offset. Returns false if the data is not valid. */
bool java_scopes_read(struct jvm_memory *memory, const struct scope_layout *layout,
		      uint64_t nmethod, int32_t pc_offset, struct java_scopes *scopes);
