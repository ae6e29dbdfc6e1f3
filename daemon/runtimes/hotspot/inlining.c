#include "daemon/runtimes/hotspot/inlining.h"

#include <sys/param.h>

#include "daemon/base/memory.h"

/* The code between two PcDescs is read only if it is no longer than this. */
#define MAX_STRETCH_SIZE 8192
#define MAX_CALL_SIZE 8

struct nmethod {
	struct jvm_memory *memory;
	const struct scope_layout *layout;
	const struct arch *arch;
	const struct jvm_blob *blob;
};

/* Both are offsets in the code. */
struct branch {
	int32_t end, target;
};

struct branch_list {
	struct branch *items;
	size_t count, capacity;
};

static bool scopes_read(const struct nmethod *nmethod, int32_t offset, struct java_scopes *scopes)
{
	return java_scopes_read(nmethod->memory, nmethod->layout, nmethod->blob->start, offset,
				scopes);
}

/* The result is cut at the end of the blob, and is empty on failure. */
static struct span code_read(const struct nmethod *nmethod, int64_t offset, uint8_t *bytes,
			     size_t size)
{
	const struct jvm_blob *blob = nmethod->blob;
	uint64_t address = blob->code + offset;

	size = address < blob->end ? MIN(size, blob->end - address) : 0;
	return (struct span){ bytes, jvm_read(nmethod->memory, address, bytes, size) ? size : 0,
			      address };
}

enum place {
	PLACE_NONE, /* there is no PcDesc with a scope */
	PLACE_CALL,
	PLACE_POLL,
	PLACE_EXACT, /* it describes all instructions since the PcDesc before */
};

/* A call records no values if none of its methods has any, so the instruction decides first. */
static enum place place_of(const struct nmethod *nmethod, const struct java_scopes *scopes)
{
	uint8_t bytes[MAX_CALL_SIZE];

	if (!scopes->count)
		return PLACE_NONE;

	struct span code =
		code_read(nmethod, (int64_t)scopes->until - MAX_CALL_SIZE, bytes, sizeof(bytes));

	if (nmethod->arch->instructions->follows_call(&code, code.address + code.size))
		return PLACE_CALL;
	return scopes->has_values ? PLACE_POLL : PLACE_EXACT;
}

/* Lists the conditional backward branches from the instruction at @start up to @end. */
static void branches_find(const struct nmethod *nmethod, int32_t start, int32_t end,
			  struct branch_list *branches)
{
	static uint8_t bytes[MAX_STRETCH_SIZE];
	const struct jvm_blob *blob = nmethod->blob;
	struct span code =
		code_read(nmethod, start, bytes, MIN((size_t)(end - start), sizeof(bytes)));
	struct instruction instruction = { .size = 1 };

	for (uint64_t at = code.address; instruction.size && span_contains(&code, at, 1);) {
		nmethod->arch->instructions->decode(&code, at, &instruction);
		at += instruction.size;
		if (instruction.flow == FLOW_JUMP && instruction.conditional &&
		    instruction.target >= blob->code && instruction.target < at)
			array_append(branches, (struct branch){ at - blob->code,
								instruction.target - blob->code });
	}
}

/*
 * A poll has the scope of its loop. If no other PcDesc is in that loop, then all of the loop's code
 * belongs to that scope or to methods that it calls. Returns the branch that closes such a loop.
 */
static const struct branch *loop_find(const struct branch_list *branches,
				      const struct java_scopes *poll, int32_t next)
{
	const struct branch *widest = NULL;

	array_for_each(branch, branches) {
		if (branch->target > poll->after && branch->target <= poll->until &&
		    branch->end > poll->until && branch->end <= next &&
		    (!widest || branch->target <= widest->target))
			widest = branch;
	}
	return widest;
}

/* Keeps the outer scopes that @scopes shares with @other. */
static void scopes_intersect(struct java_scopes *scopes, const struct java_scopes *other)
{
	size_t shared = 0;
	bool is_same_call = true;

	while (is_same_call && shared < MIN(scopes->count, other->count)) {
		struct java_scope *own = &scopes->items[scopes->count - 1 - shared];
		const struct java_scope *others = &other->items[other->count - 1 - shared];

		if (own->method != others->method)
			break;
		is_same_call = own->bci == others->bci;
		own->bci = is_same_call ? own->bci : NO_BCI;
		shared++;
	}
	memmove(scopes->items, scopes->items + scopes->count - shared,
		shared * sizeof(*scopes->items));
	scopes->count = shared;
}

static bool scopes_set(struct java_scopes *scopes, const struct java_scopes *source, int32_t after,
		       int32_t until)
{
	if (scopes != source)
		*scopes = *source;
	scopes->after = after;
	scopes->until = until;
	return true;
}

bool inlined_scopes_read(struct jvm_memory *memory, const struct scope_layout *layout,
			 const struct arch *arch, const struct jvm_blob *blob, uint64_t pc,
			 struct java_scopes *scopes)
{
	static struct java_scopes before, beyond;
	const struct nmethod nmethod = { memory, layout, arch, blob };
	int32_t offset = (int32_t)(pc - blob->code);
	scoped_free struct branch_list branches = { 0 };

	if (!scopes_read(&nmethod, offset, scopes))
		return false;
	before.count = 0;
	if (scopes->after >= 0 && !scopes_read(&nmethod, scopes->after, &before))
		return false;

	enum place place = place_of(&nmethod, scopes), place_before = place_of(&nmethod, &before);

	if (place == PLACE_EXACT || place_before == PLACE_EXACT)
		return true;

	bool is_before_poll =
		place == PLACE_POLL && scopes_read(&nmethod, scopes->until + 1, &beyond);
	int32_t next = is_before_poll ? beyond.until : scopes->until;
	int32_t after = scopes->after, until = scopes->until;
	bool is_after_poll = place_before == PLACE_POLL;

	if (is_before_poll || is_after_poll)
		branches_find(&nmethod, MAX(after, 0), next, &branches);

	const struct branch *loop = is_before_poll ? loop_find(&branches, scopes, next) : NULL;

	if (loop && offset >= loop->target)
		return scopes_set(scopes, scopes, loop->target - 1, until);
	until = loop ? loop->target - 1 : until;
	loop = is_after_poll ? loop_find(&branches, &before, scopes->until) : NULL;
	if (loop && offset <= loop->end)
		return scopes_set(scopes, &before, after, MIN(loop->end, until));
	after = loop ? loop->end : after;

	scopes_intersect(scopes, &before);
	return scopes_set(scopes, scopes, after, until);
}
