/*
 * Finds a Go thread's stacks in the runtime's own structures (runtime/runtime2.go), for 64-bit Go.
 *
 * Nothing marks a task as Go's. So this follows pointers that could be anything, and accepts them
 * if they form a cycle: a g (a goroutine) points to its m (a thread), whose first field points to a
 * g that points to the same m.
 */
#pragma once

#include "bpf/portable.h"

/* m.curg moves by a word or two from one version to the next. No other g is kept near it. */
#define GO_CURG_FIRST_WORD 22
#define GO_CURG_CANDIDATES 5

/* The start of runtime.g, unchanged since Go 1.8. */
struct go_g {
	uint64_t stack_start, stack_end;
	uint64_t guards[2], panic, defer;
	uint64_t m;
	uint64_t saved_sp, saved_pc, saved_g; /* g.sched */
	/* The link register follows the context. Before Go 1.25, a zero word lies between them. */
	uint64_t saved_context, saved_link[2];
};

struct go_thread {
	struct go_g system;	    /* m.g0 */
	struct go_g goroutine;	    /* m.curg; zeros if there is none */
	uint64_t current_stack_end; /* of the g in the thread's register or TLS, or 0 */
	union {
		uint64_t words[GO_CURG_CANDIDATES];
		struct go_g room; /* go_read() needs a buffer of this size for any read */
	};
};

/* The structure is too large for BPF's stack, which has 512 bytes for a whole chain of calls. */
SLOT_SCRATCH(go_threads, struct go_thread, current_go_thread)

static inline bool go_stack_holds(const struct go_g *g, uint64_t sp)
{
	return sp >= g->stack_start && sp <= g->stack_end;
}

/* The __noinline functions here are global, so that the verifier checks their paths only once. */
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

/* Whether @g points to a runtime.g. If it does, its fields are left in @go->goroutine. */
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
#pragma nounroll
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
	struct go_thread *go = current_go_thread();

	if (!go)
		return NULL;

	bool has_g = (go_words_read(go, 1, arch_go_tls_slot(tls_base, record)) &&
		      go_g_read(go->words[0], go)) ||
		     go_g_read(arch_go_register(record), go);
	/*
	 * In C code there may be no g to find: C may use the register, and its thread-local
	 * variables move the slot. Then the m of an earlier sample is used.
	 */
	uint64_t m = has_g ? go->goroutine.m : state ? state->runtime_thread : 0;

	if (state)
		state->runtime_thread = m;
	go->current_stack_end = has_g ? go->goroutine.stack_end : 0;
	return m && go_thread_read(m, go) ? go : NULL;
}
