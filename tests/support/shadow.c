#include "tests/support/shadow.h"

struct shadow_return {
	size_t depth;
	struct shadow_frame caller; /* musl's sigsetjmp itself returns again, after the jump */
};

void shadow_deinit(struct shadow *shadow)
{
	free(shadow->frames.items);
	free(shadow->returns.items);
	intern_deinit(&shadow->places);
}

static struct shadow_return *return_find(struct shadow *shadow, uint64_t pc, uint64_t sp)
{
	uint64_t place[] = { pc, sp };
	uint32_t id = intern_add(&shadow->places, place, sizeof(place));

	if (id == shadow->returns.count)
		array_append(&shadow->returns, (struct shadow_return){ 0 });
	return &shadow->returns.items[id];
}

bool shadow_leave(struct shadow *shadow, enum instruction_kind kind, uint64_t pc, uint64_t sp)
{
	struct shadow_frame *frames = shadow->frames.items;
	size_t *depth = &shadow->frames.count;

	if (!*depth)
		return false;

	const struct shadow_frame *top = &frames[*depth - 1];

	if (kind == INSTRUCTION_SYSCALL && top->kind == SHADOW_INTERRUPTED && top->sp == sp)
		--*depth;
	if ((kind != INSTRUCTION_LEAVE && kind != INSTRUCTION_BRANCH) || sp < top->sp)
		return false;

	struct shadow_return *before = return_find(shadow, pc, sp);

	if (top->pc == pc) {
		if (--*depth)
			*before = (struct shadow_return){ *depth, top[-1] };
		return false;
	}
	/* The stack pointer alone would mislead: i386 code still has setjmp's arguments pushed. */
	if (before->depth && before->depth <= *depth) {
		*depth = before->depth;
		frames[*depth - 1] = before->caller;
		return true;
	}
	if (kind == INSTRUCTION_BRANCH && sp == top->sp) /* within a function that has no frame */
		return false;
	while (*depth && frames[*depth - 1].sp <= sp)
		--*depth;
	return true;
}
