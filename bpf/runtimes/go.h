/*
 * Finds a Go thread's stacks in the runtime's own structures (runtime/runtime2.go), for 64-bit Go.
 *
 * Nothing tells us that a task is Go's. We follow pointers that could be anything, and believe them
 * if they close a ring: a g names its m, whose first field names a g that names the same m.
 */
#pragma once

#include "bpf/stack/hidden_pages.h"

/* m.curg moves by a word or two from one version to the next. No other g is kept near it. */
#define GO_CURG_FIRST_WORD 22
#define GO_CURG_CANDIDATES 5

/* The start of runtime.g, unchanged since Go 1.8. */
struct go_g {
	uint64_t stack_start, stack_end;
	uint64_t guards[2], panic, defer;
	uint64_t m;
	uint64_t saved_sp, saved_pc, saved_g; /* g.sched */
	/* Then the context and the link register; before Go 1.25, with a zero word between. */
	uint64_t saved_context, saved_link[2];
};

struct go_thread {
	struct go_g system;	    /* m.g0 */
	struct go_g goroutine;	    /* m.curg; zeros if there is none */
	uint64_t current_stack_end; /* of the g that the thread calls its current one, or 0 */
	union {
		uint64_t words[GO_CURG_CANDIDATES];
		struct go_g room; /* go_read() wants this much, whatever it reads */
	};
};

/* Too large for BPF's stack, of which a program and all that it calls have 512 bytes. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct go_thread);
} go_threads SEC(".maps");

static inline bool go_stack_holds(const struct go_g *g, uint64_t sp)
{
	return sp >= g->stack_start && sp <= g->stack_end;
}

/* Global, like those below, so that the verifier checks its many paths once. */
__noinline int go_read(struct go_g *to, uint64_t size, uint64_t address)
{
	barrier_var(size);
	/* A read that faults costs a microsecond, so first refuse what cannot be a pointer. */
	if (!to || size > sizeof(*to) || address < 0x10000 || (address & 7) || address >> 52)
		return false;
	return !bpf_probe_read_user(to, size, (void *)address) || hidden_read(to, size, address);
}

static inline bool go_words_read(struct go_thread *go, uint32_t count, uint64_t address)
{
	return go_read(&go->room, count * sizeof(uint64_t), address);
}

static inline bool go_m_read(uint64_t m, struct go_thread *go)
{
	return go_words_read(go, 1, m) && go_read(&go->system, sizeof(go->system), go->words[0]) &&
	       go->system.m == m;
}

/* Whether @g is one; if so, leaves its fields in @go->goroutine. */
__noinline int go_g_read(uint64_t g, struct go_thread *go)
{
	return go && go_read(&go->goroutine, sizeof(go->goroutine), g) &&
	       go_m_read(go->goroutine.m, go);
}

__noinline int go_thread_read(uint64_t m, struct go_thread *go)
{
	if (!go || !go_m_read(m, go) ||
	    !go_words_read(go, GO_CURG_CANDIDATES, m + GO_CURG_FIRST_WORD * 8))
		return false;
	for (int i = 0; i < GO_CURG_CANDIDATES; i++) {
		if (go_read(&go->goroutine, sizeof(go->goroutine), go->words[i]) &&
		    go->goroutine.m == m && go->goroutine.saved_g == go->words[i] &&
		    go->goroutine.stack_end != go->system.stack_end)
			return true;
	}
	go->goroutine = (struct go_g){ 0 };
	return true;
}

/* Returns NULL if the task is not Go's. */
static inline const struct go_thread *
go_thread_find(struct task_state *state, const struct sample_record *record, uint64_t tls_base)
{
	uint32_t only = 0;
	struct go_thread *go = bpf_map_lookup_elem(&go_threads, &only);

	if (!go)
		return NULL;

	bool has_g = (go_words_read(go, 1, arch_go_tls_slot(tls_base, record)) &&
		      go_g_read(go->words[0], go)) ||
		     go_g_read(arch_go_register(record), go);
	/* C may use the register, and its thread-local variables move the slot. */
	uint64_t m = has_g ? go->goroutine.m : state ? state->go_thread : 0;

	if (state)
		state->go_thread = m;
	go->current_stack_end = has_g ? go->goroutine.stack_end : 0;
	return m && go_thread_read(m, go) ? go : NULL;
}
