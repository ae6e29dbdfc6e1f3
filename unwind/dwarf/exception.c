#include "unwind/dwarf/exception.h"

/* Those frames hold two contexts and a frame state: under 2 KB. */
#define MAX_FRAME_SIZE 4096
#define SLOT_AX 0
/* struct _Unwind_Context (unwind-dw2.c): where each register was saved, then `cfa` and `ra`. */
#define CONTEXT_REGISTER_WORDS 18

/* No other function with a frame pointer saves %rax, which carries the exception to the handler. */
bool row_may_install_handler(const struct arch *arch, const struct row *row)
{
	return arch->link == SLOT_NONE && !row->interrupts &&
	       row->rules[SLOT_AX].kind == RULE_AT_CFA && row->cfa.kind == RULE_IS_REGISTER &&
	       row->cfa.slot == arch->fp;
}

/* Whether the word at @at, which holds @cfa, is that field of a context. */
static bool is_context_cfa(const struct frame_state *frame, uint64_t at, uint64_t cfa)
{
	uint64_t size = frame->arch->word_size, place;
	uint64_t context = at - CONTEXT_REGISTER_WORDS * size;

	return stack_read(frame->stack, context + frame->arch->pc_column * size, size, &place) &&
	       place == cfa - size;
}

/*
 * The frame holds two contexts: the caller's, and the handler's, from under whose CFA the new
 * return address was copied. At the very end, that word becomes the context's own `ra`.
 */
bool exception_caller_restore(const struct frame_state *frame, struct registers *caller)
{
	const struct arch *arch = frame->arch;
	uint64_t sp = frame->registers->value[arch->sp], cfa = caller->value[arch->sp];
	uint64_t pc = caller->value[SLOT_PC], true_pc = 0, its_cfa, its_pc, under_cfa;
	size_t size = arch->word_size, callers = 0;
	uint64_t handler_sp = 0, handler_pc = 0;
	bool copied = false;

	for (uint64_t at = sp; cfa - sp <= MAX_FRAME_SIZE && at < cfa; at += size) {
		if (!stack_read(frame->stack, at, size, &its_cfa) || its_cfa < cfa ||
		    !is_context_cfa(frame, at, its_cfa) ||
		    !stack_read(frame->stack, at + size, size, &its_pc))
			continue;
		if (its_cfa == cfa) {
			if (its_pc == pc)
				return false;
			true_pc = its_pc;
			callers++;
		} else if (stack_read(frame->stack, its_cfa - size, size, &under_cfa)) {
			copied |= under_cfa == pc;
			if (under_cfa == its_pc) {
				handler_sp = its_cfa;
				handler_pc = its_pc;
			}
		}
	}
	if (!callers)
		return false;
	/* Nothing leads to the old callers now. The CFI of the next instructions says the same. */
	if (!copied && handler_sp) {
		registers_set(caller, arch->sp, handler_sp);
		registers_set(caller, SLOT_PC, handler_pc);
	}
	if (!copied)
		return false;
	caller->known = SLOT_BIT(arch->sp);
	registers_set(caller, SLOT_PC, callers == 1 ? true_pc : 0);
	return true;
}
