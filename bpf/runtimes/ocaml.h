/*
 * Copies the stacks of a thread of OCaml 5: runtime/caml/domain_state.tbl and fiber.h.
 *
 * OCaml code runs on a fiber, whose effect handler links to the fiber that it was resumed from. The
 * runtime and C code run on the thread's own stack. The CFI follows all of these links, so the walk
 * needs only their bytes. As for Go, nothing marks the task, and pointers are accepted if they fit.
 */
#pragma once

#include "bpf/stack/bounds.h"
#include "bpf/stack/words.h"

#define OCAML_STATE_FIBER 40	/* caml_domain_state.current_stack */
#define OCAML_STATE_C_STACK 64	/* c_stack, which lies where C code would start */
#define OCAML_FIBER_SP 0	/* stack_info.sp, from when the fiber was last left */
#define OCAML_FIBER_HANDLER 16	/* handler, which lies just above the fiber's stack */
#define OCAML_HANDLER_PARENT 24 /* stack_handler.parent, which is its last field */
#define OCAML_MAX_FIBER_SIZE (1ul << 32)
#define OCAML_MAX_FIBERS 32
#define OCAML_CACHE_BITS 8

/* The domain state of an earlier sample, for a thread that has no struct task_state. */
CACHE(ocaml_states, uint64_t, OCAML_CACHE_BITS, ocaml_state_of)

/* Returns the top of the fiber's stack, with its handler, or 0 if @fiber is none. */
__noinline uint64_t ocaml_fiber_top(uint64_t fiber)
{
	uint64_t handler = user_word(fiber + OCAML_FIBER_HANDLER), size = handler - fiber;

	if (!handler || size > OCAML_MAX_FIBER_SIZE ||
	    user_word(fiber + OCAML_FIBER_SP) - fiber - 1 >= size)
		return 0;
	return handler + OCAML_HANDLER_PARENT + sizeof(uint64_t);
}

/* Threads share their domain's state, so it must lead to this thread's own stack. */
static __always_inline uint64_t ocaml_c_stack(const struct slot *slot, uint64_t domain)
{
	uint64_t c_stack = user_word(domain + OCAML_STATE_C_STACK);

	return c_stack && own_stack_top(slot, c_stack) ? c_stack : 0;
}

/* Returns false, having copied nothing, if the thread is not running OCaml's code or runtime. */
static __always_inline bool ocaml_copy_stacks(struct slot *slot, struct task_state *state,
					      uint64_t sp)
{
	/* Each thread of OCaml has an alternate signal stack, as each of Go has. */
	if (!slot->thread.alternate_size)
		return false;

	uint64_t *known = state ? &state->runtime_thread
				: ocaml_state_of(slot->thread.tls_base ^ slot->record.pid);
	uint64_t domain = arch_ocaml_register(&slot->record);
	uint64_t c_stack = ocaml_c_stack(slot, domain);

	if (!known)
		return false;
	/* C code may use the register for something else. */
	if (!c_stack || !ocaml_fiber_top(user_word(domain + OCAML_STATE_FIBER))) {
		domain = *known;
		c_stack = ocaml_c_stack(slot, domain);
	}

	uint64_t fiber = c_stack ? user_word(domain + OCAML_STATE_FIBER) : 0;
	uint64_t top = ocaml_fiber_top(fiber), own_top = own_stack_top(slot, c_stack);
	bool on_fiber = sp > fiber && sp < top;

	if (!top || (!on_fiber && c_stack - sp > MAX_THREAD_STACK_SIZE))
		return false;
	*known = domain;
	copy_stack(sp, on_fiber ? top : own_top);
	/* A call of C code that cannot allocate does not save the fiber's stack pointer. */
	copy_stack(on_fiber ? c_stack
			    : min(user_word(fiber + OCAML_FIBER_SP),
				  max(fiber + RED_ZONE_SIZE, top - WINDOW_SIZE)),
		   on_fiber ? own_top : top);
#pragma nounroll
	for (int i = 0; i < OCAML_MAX_FIBERS; i++) {
		fiber = user_word(top - sizeof(uint64_t));
		top = ocaml_fiber_top(fiber);
		if (!top)
			break;
		copy_range(fiber + OCAML_FIBER_SP, fiber + OCAML_FIBER_SP + sizeof(uint64_t),
			   false);
		copy_stack(user_word(fiber + OCAML_FIBER_SP), top);
	}
	return true;
}
