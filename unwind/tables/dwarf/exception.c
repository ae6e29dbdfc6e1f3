#include "unwind/tables/dwarf/exception.h"

#include "unwind/tables/dwarf/program.h"

/* libgcc's frames hold two contexts, and some also a frame state: 5 KB on POWER with gcc 12. */
#define MAX_FRAME_SIZE 16384
/* The most instructions between the release of such a frame and the jump to the handler. */
#define MAX_TAIL 6
#define MAX_FUNCTION_SIZE (16 << 20)

/*
 * struct _Unwind_Context (unwind-dw2.c) has the saved address of each register, and then these
 * words.
 */
enum {
	FIELD_CFA,
	FIELD_RA,
	FIELD_LSDA,
	FIELD_FUNCTION = 5
};

/* The number of registers differs between versions of libgcc. POWER has had 146. */
#define MAX_REGISTER_WORDS 255

/* libgcc's record of one frame. */
struct context {
	uint64_t sp, pc, lsda, function;
	uint64_t return_address_at, fp_at;
};

/*
 * No other function both saves the exception's register and has a frame pointer (on x86) or a frame
 * that is large enough for two contexts.
 */
bool row_may_install_handler(const struct arch *arch, const struct row *row)
{
	const struct libgcc_layout *layout = &arch->libgcc;

	if (!layout->register_words || row->interrupts ||
	    row->rules[layout->exception_slot].kind != RULE_AT_CFA ||
	    row->cfa.kind != RULE_IS_REGISTER)
		return false;
	return arch_has_link_register(arch)
		       ? row->cfa.offset > 2 * layout->register_words * arch->word_size
		       : row->cfa.slot == arch->fp;
}

bool row_may_jump_to_handler(const struct arch *arch, const struct fde *fde, uint64_t pc,
			     const struct row *row)
{
	uint64_t tail_size = (uint64_t)MAX_TAIL * arch->instructions->alignment;
	struct row before;

	return arch_has_link_register(arch) && arch->libgcc.register_words &&
	       row->cfa.kind == RULE_IS_REGISTER && row->cfa.slot == arch->sp && !row->cfa.offset &&
	       pc - fde->start > tail_size && fde_row(fde, pc - tail_size, &before) == UNWIND_OK &&
	       row_may_install_handler(arch, &before);
}

/* Reads the context at @at, if there is one for a frame at or above @least_sp. */
static bool context_read(const struct frame_state *frame, const struct libgcc_layout *layout,
			 uint64_t at, uint64_t least_sp, struct context *context)
{
	const struct arch *arch = frame->arch;
	const struct stack *stack = frame->stack;
	uint64_t size = arch->word_size, fields = at + layout->register_words * size;

	if (!stack_read(stack, fields + FIELD_CFA * size, size, &context->sp) ||
	    context->sp < least_sp ||
	    !stack_read(stack, at + layout->return_column * size, size,
			&context->return_address_at))
		return false;

	/* POWER keeps a return address two words into the frame that it returns to. */
	bool is_plausible =
		arch_has_link_register(arch)
			? context->return_address_at >= frame->registers->value[arch->sp] &&
				  context->return_address_at <= context->sp + 2 * size
			: context->return_address_at == context->sp - size;

	return is_plausible && stack_read(stack, fields + FIELD_RA * size, size, &context->pc) &&
	       stack_read(stack, fields + FIELD_LSDA * size, size, &context->lsda) &&
	       stack_read(stack, fields + FIELD_FUNCTION * size, size, &context->function) &&
	       stack_read(stack, at + arch->fp * size, size, &context->fp_at);
}

static bool word_is(const struct frame_state *frame, uint64_t address, uint64_t value)
{
	uint64_t word;

	return stack_read(frame->stack, address, frame->arch->word_size, &word) && word == value;
}

/*
 * Finds how many registers the contexts of this libgcc have. The caller's context holds the address
 * where @row says that the return address is saved. The first word after that which equals @cfa is
 * the context's CFA field. A partly overwritten context can mislead, so the usual number is
 * preferred.
 */
static void layout_measure(const struct frame_state *frame, const struct row *row, uint64_t cfa,
			   struct libgcc_layout *layout)
{
	const struct rule *return_rule = &row->rules[row->return_slot];
	uint64_t size = frame->arch->word_size, sp = frame->registers->value[frame->arch->sp];
	unsigned int measured = 0;

	for (uint64_t at = sp; return_rule->kind == RULE_AT_CFA && at < cfa; at += size) {
		if (!word_is(frame, at + layout->return_column * size, cfa + return_rule->offset))
			continue;
		if (word_is(frame, at + layout->register_words * size, cfa))
			return;
		for (unsigned int words = layout->return_column + 1;
		     !measured && words <= MAX_REGISTER_WORDS && at + words * size < cfa; words++) {
			if (word_is(frame, at + words * size, cfa))
				measured = words;
		}
	}
	if (measured)
		layout->register_words = measured;
}

/*
 * The frame holds two contexts: the caller's and the handler's. libgcc copies each register from
 * its address in the handler's context to its address in the caller's, and copies the return
 * address last. Then it stores the address of the handler itself: over the saved return address, or
 * on x86 over the word that it copied from. Contexts may also be left over from an earlier
 * exception, so the caller's context is believed only if the handler's explains the saved values.
 */
bool exception_caller_restore(const struct frame_state *frame, const struct row *row,
			      uint64_t code_address_mask, struct registers *caller)
{
	const struct arch *arch = frame->arch;
	struct libgcc_layout layout = arch->libgcc;
	uint64_t sp = frame->registers->value[arch->sp], cfa = caller->value[arch->sp];

	if (cfa - sp > MAX_FRAME_SIZE)
		return false;
	layout_measure(frame, row, cfa, &layout);

	uint64_t pc = caller->value[SLOT_PC] & code_address_mask, true_pc = 0;
	uint64_t size = arch->word_size, registers_size = layout.register_words * size;
	bool has_link = arch_has_link_register(arch), intact = false, replaced = false;
	struct context context, handler = { 0 };
	uint64_t known = caller->known;
	size_t callers = 0;

	for (uint64_t at = sp; at + registers_size < cfa; at += size) {
		if (!context_read(frame, &layout, at, cfa, &context))
			continue;
		/* The handler may be in the caller. Only the handler's context has an LSDA. */
		if (context.sp == cfa && !(has_link && context.lsda)) {
			/* While the context is being filled in, it holds this frame's own pc. */
			intact |= context.pc == pc ||
				  context.pc ==
					  (frame->registers->value[SLOT_PC] & code_address_mask);
			true_pc = context.pc;
			callers++;
			continue;
		}
		/*
		 * An old frame record also has a stack address next to a return address, so the
		 * LSDA and the function's start must fit too.
		 */
		replaced |= has_link && context.pc == pc && context.lsda &&
			    pc - context.function < MAX_FUNCTION_SIZE;
		if (context.sp == cfa || context.return_address_at < cfa)
			continue;
		replaced |= word_is(frame, context.return_address_at, caller->value[SLOT_PC]);
		if (!has_link && word_is(frame, context.return_address_at, context.pc))
			handler = context;
		/*
		 * The frame pointer may already be the handler's. If it is not, the frame that
		 * saved it there will restore it.
		 */
		if (context.fp_at >= cfa && word_is(frame, context.fp_at, caller->value[arch->fp]))
			caller->known &= ~SLOT_BIT(arch->fp);
	}
	if (!callers || intact)
		return false;
	/*
	 * The old callers can no longer be found, so the handler's frame becomes the caller. The
	 * CFI of the next instructions says the same.
	 */
	if (!replaced && handler.sp) {
		registers_set(caller, arch->sp, handler.sp);
		registers_set(caller, SLOT_PC, handler.pc);
		caller->known = known;
	}
	if (!replaced)
		return false;
	caller->known &=
		SLOT_BIT(arch->sp) | (arch->extra_is_vector_length ? SLOT_BIT(SLOT_EXTRA) : 0);
	registers_set(caller, SLOT_PC, callers == 1 ? true_pc : 0);
	return true;
}
