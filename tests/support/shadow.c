#include "tests/support/shadow.h"

bool shadow_leave(shadow_stack *shadow, enum instruction_kind kind, uint64_t pc, uint64_t sp)
{
	size_t before = shadow->count;

	if (!before)
		return false;

	const struct shadow_frame *top = &shadow->items[before - 1];

	if (kind == INSTRUCTION_SYSCALL && top->kind == SHADOW_INTERRUPTED && top->sp == sp) {
		shadow->count--;
		return false;
	}
	if (kind != INSTRUCTION_LEAVE)
		return false;
	if (top->pc == pc && top->sp <= sp) {
		shadow->count--;
		return false;
	}
	while (shadow->count && shadow->items[shadow->count - 1].sp <= sp)
		shadow->count--;
	return shadow->count != before;
}
