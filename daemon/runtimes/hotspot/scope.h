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

struct java_scope {
	uint64_t method;
	int32_t bci; /* -1 at the entry of a method */
};

/* @version is the feature release, such as 17. Returns false if the tables lack something. */
bool scope_layout_init(struct scope_layout *layout, const struct vm_structs *structs,
		       unsigned int version);

/*
 * Fills @scopes, innermost first, for the code at @pc_offset from the code_begin() of @nmethod.
 * Returns their number, 0 if no PcDesc with a scope fits, or -1 if the data is not valid. The last
 * scope is always that of the nmethod's own method.
 *
 * If @is_return, only a PcDesc at that very offset fits. Otherwise the thread was interrupted
 * there, and the next PcDesc is taken. That is exact only in code that was compiled with
 * -XX:+DebugNonSafepoints; in other code it describes the next call or safepoint.
 */
int java_scopes_read(struct jvm_memory *memory, const struct scope_layout *layout, uint64_t nmethod,
		     uint32_t pc_offset, bool is_return, struct java_scope scopes[JAVA_MAX_SCOPES]);
