/*
 * Finds the inlined methods that run where a thread was interrupted.
 *
 * By default HotSpot records them only at calls and safepoint polls. The next such place may lie in
 * quite another inlined method, and would get the time of all the code before it. So this reports
 * only the methods that the known places on both sides have in common. It thus leaves out some of
 * the innermost methods, whose time goes to the method that they were inlined into.
 */
#pragma once

#include "daemon/runtimes/hotspot/code_heap.h"
#include "daemon/runtimes/hotspot/scope.h"
#include "unwind/arch/arch.h"

/* Returns false if the nmethod's data is not valid. @pc must be in its code. */
bool inlined_scopes_read(struct jvm_memory *memory, const struct scope_layout *layout,
			 const struct arch *arch, const struct jvm_blob *blob, uint64_t pc,
			 struct java_scopes *scopes);
