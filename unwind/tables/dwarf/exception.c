#include "unwind/tables/dwarf/exception.h"

#include "unwind/tables/dwarf/program.h"

/* Those frames hold two contexts, and some a frame state: 5 KB on POWER with gcc 12. */
#define MAX_FRAME_SIZE 16384
/* The most instructions between the release of such a frame and the jump to the handler. */
#define MAX_TAIL 6
#define MAX_FUNCTION_SIZE (16 << 20)

/* struct _Unwind_Context (unwind-dw2.c): where each register was saved, then these words. */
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
	uint64_t return_place, fp_place;
};

/* No other function saves the exception's register, and has a frame pointer or such a frame. */
bool row_may_install_handler(const struct arch *arch, const struct row *row)
{
	const struct libgcc_layout *layout = &arch->libgcc;

	if (!layout->register_words || row->interrupts ||
	    row->rules[layout->exception_slot].kind != RULE_AT_CFA ||
	    row->cfa.kind != RULE_IS_REGISTER)
		return false;
	return !arch_has_link_register(arch)
		       ? row->cfa.slot == arch->fp
		       : row->cfa.offset > 2 * layout->register_words * arch->word_size;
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

/* Whether a context lies at @at, and is that of the frame at @least_sp or of one above. */
static bool context_read(const struct frame_state *frame, const struct libgcc_layout *layout,
			 uint64_t at, uint64_t least_sp, struct context *context)
{
	const struct arch *arch = frame->arch;
	const struct stack *stack = frame->stack;
	uint64_t size = arch->word_size, fields = at + layout->register_words * size;

	if (!stack_read(stack, fields + FIELD_CFA * size, size, &context->sp) ||
	    context->sp < least_sp ||
	    !stack_read(stack, at + layout->return_column * size, size, &context->return_place))
		return false;

	/* POWER keeps a return address two words into the frame that it returns to. */
	bool is_plausible = !arch_has_link_register(arch)
				    ? context->return_place == context->sp - size
				    : context->return_place >= frame->registers->value[arch->sp] &&
					      context->return_place <= context->sp + 2 * size;

	return is_plausible && stack_read(stack, fields + FIELD_RA * size, size, &context->pc) &&
	       stack_read(stack, fields + FIELD_LSDA * size, size, &context->lsda) &&
	       stack_read(stack, fields + FIELD_FUNCTION * size, size, &context->function) &&
	       stack_read(stack, at + arch->fp * size, size, &context->fp_place);
}

static bool word_is(const struct frame_state *frame, uint64_t place, uint64_t value)
{
	uint64_t word;

	return stack_read(frame->stack, place, frame->arch->word_size, &word) && word == value;
}

/*
 * Finds how many registers this libgcc's contexts have. The caller's context says where @row says
 * that the return address was saved, and the first word after that which equals @cfa is its CFA
 * field. A context that is partly overwritten can mislead, so the usual number is preferred.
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
 * The frame holds two contexts: the caller's, and the handler's. libgcc copies each register from
 * the place that the second gives to the place that the first gives, and the return address last.
 * Then it stores the handler's own address: over the saved return address, or on x86 over the word
 * that was copied. Contexts may also be left from an earlier exception, so the caller's is believed
 * only once the handler's explains what has been saved.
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
		/* The handler may be in the caller too. Only its context has an LSDA. */
		if (context.sp == cfa && !(has_link && context.lsda)) {
			/* While it is being filled in, it has this frame's own address. */
			intact |= context.pc == pc ||
				  context.pc ==
					  (frame->registers->value[SLOT_PC] & code_address_mask);
			true_pc = context.pc;
			callers++;
			continue;
		}
		/* An old frame record has a stack address and a return address side by side, too.
		 */
		replaced |= has_link && context.pc == pc && context.lsda &&
			    pc - context.function < MAX_FUNCTION_SIZE;
		if (context.sp == cfa || context.return_place < cfa)
			continue;
		replaced |= word_is(frame, context.return_place, caller->value[SLOT_PC]);
		if (!has_link && word_is(frame, context.return_place, context.pc))
			handler = context;
		/* If that is no copy, the frame that saved it there gives it back to us. */
		if (context.fp_place >= cfa &&
		    word_is(frame, context.fp_place, caller->value[arch->fp]))
			caller->known &= ~SLOT_BIT(arch->fp);
	}
	if (!callers || intact)
		return false;
	/* Nothing leads to the old callers now. The CFI of the next instructions says the same. */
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
