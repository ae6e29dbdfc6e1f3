/*
 * The code that finds and copies a thread's stacks and its interpreter's frames is portable. BPF
 * runs it for the current task. A task that waits is never the current one, so for such a task the
 * same code runs in user space, in daemon/sources/bpf/remote_capture.c.
 *
 * Portable code uses none of the kernel's types. It relies only on these, which that file defines
 * too: bpf_config, current_slot(), SLOT_SCRATCH(), CACHE(), bpf_probe_read_user(),
 * bpf_probe_read_kernel(), the reads of hidden_pages.h, and the sending of code in recipes.h.
 */
#pragma once

#ifdef __bpf__
#include "bpf/stack/hidden_pages.h"
#ifdef WALKS_INTERPRETERS
#include "bpf/runtimes/recipes.h"
#endif
#endif

#include "bpf/arithmetic.h"
