/*
 * The code that finds and copies a thread's stacks and its interpreter's frames is portable. BPF
 * runs it for the current task. A task that waits is never the current one, so for such a task the
 * same code runs in user space, in daemon/sources/bpf/remote_capture.c.
 *
 * Portable code uses none of the kernel's types. It relies only on the macros below and on these,
 * which that file defines too: __noinline, bpf_config, current_slot(), bpf_probe_read_user(),
 * bpf_probe_read_kernel(), and the sending of code in recipes.h.
 */
#pragma once

#ifdef __bpf__
#include "bpf/stack/hidden_pages.h"
#ifdef WALKS_INTERPRETERS
#include "bpf/runtimes/recipes.h"
#endif
#else
#define barrier_var(variable) ((void)0)
#define NOT_STAGED (~0ul)

#define SLOT_SCRATCH(map, type, current)                                                           \
	static inline type *current(void)                                                          \
	{                                                                                          \
		static type map;                                                                   \
                                                                                                   \
		return &map;                                                                       \
	}

#define CACHE(map, type, bits, entry_of)                                                           \
	static inline type *entry_of(uint64_t key)                                                 \
	{                                                                                          \
		static type map[1 << (bits)];                                                      \
                                                                                                   \
		return &map[hash_slot(key, bits)];                                                 \
	}

/* A read from user space can take a fault, so no page is hidden from it. */
#define hidden_page_read(offset, size, address) false
#define hidden_read(to, size, address) false
#define hidden_stage(slot, size, address) ((void)(slot), NOT_STAGED)
#endif

#include "bpf/arithmetic.h"
