/*
 * Copies the stacks that earlier walks of the thread have needed and lacked.
 *
 * A library may run code on a stack of its own, with CFI that leads back to the stack that it left.
 * BPF cannot follow that CFI, so user space tells it the address at which a walk has failed. The
 * bytes are still those of this sample, so a hint that is out of date only wastes a copy.
 */
#pragma once

#include "bpf/stack/bounds.h"

/* The thread's own stack has been copied from @sp up to @top, unless that is 0. */
static __always_inline void copy_hinted_stacks(const struct slot *slot, uint64_t sp, uint64_t top)
{
#pragma nounroll
	for (int i = 0; i < STACK_HINT_COUNT; i++) {
		uint64_t address = slot->thread.hints[i];

		if (!address)
			return;

		uint64_t own_top = own_stack_top(slot, address);

		if (top && own_top == top && address >= sp)
			continue;
		copy_range(address - STACK_HINT_SLACK, own_top ?: address + STACK_HINT_SIZE,
			   !own_top);
	}
}
