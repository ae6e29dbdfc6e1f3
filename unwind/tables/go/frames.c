#include "unwind/tables/go/frames.h"

/* A switch puts no more than this on the system stack before it makes its call. */
#define SWITCH_FRAME_SIZE 128

/* By name, since the numbers that the runtime gives these functions change with its version. */
static const struct {
	const char *name;
	enum go_switch kind;
} switches[] = {
	{ "runtime.systemstack", GO_SWITCH_TO_SYSTEM },
	{ "runtime.asmcgocall", GO_SWITCH_TO_SYSTEM },
	{ "runtime.morestack", GO_SWITCH_TO_GROW },
	{ "runtime.mcall", GO_SWITCH_TO_SCHEDULER },
	{ "runtime.cgocallback", GO_SWITCH_TO_GOROUTINE },
};

static void frame_row(const struct arch *arch, int32_t size, struct row *row)
{
	int32_t word = arch->word_size;

	inferred_row_init(row, arch);
	row->inferred = false;
	if (arch->link == SLOT_NONE) {
		row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = size + word };
		row->rules[SLOT_PC] = (struct rule){ RULE_AT_CFA, .offset = -word };
		if (size && word == 8)
			row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = -2 * word };
	} else {
		/* The link register goes to the bottom of the frame, as the frame is made. */
		row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = size };
		row->rules[arch->link] =
			(struct rule){ size ? RULE_AT_CFA : RULE_SAME, .offset = -size };
		if (size && arch->frame_chain == FRAME_CHAIN_RECORDS)
			row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = -size - word };
	}
}

/* A signal handler faked the call, at whatever instruction it interrupted. */
static void row_make_injected(const struct arch *arch, struct row *row)
{
	row->interrupts = true;
	if (arch->link == SLOT_NONE)
		return;
	/* It needed the link register for that, and put the old value in a small frame. */
	row->return_slot = SLOT_PC;
	row->rules[SLOT_PC] =
		row->rules[arch->link].kind == RULE_SAME
			? (struct rule){ .kind = RULE_IS_REGISTER, .slot = arch->link }
			: row->rules[arch->link];
	row->rules[arch->link] = (struct rule){ .kind = RULE_AT_CFA };
	row->rules[arch->sp] = (struct rule){ RULE_IS_CFA, .offset = arch->go_injected_frame_size };
}

enum unwind_status go_find_row(struct analysis *analysis, const struct code_location *site,
			       const struct go_function *function, struct row *row)
{
	const struct go_table *table = &site->module->go;
	int32_t size;

	/* Go's own traceback stops at a signal handler's first frame. We can go on. */
	if ((function->flags & GO_FUNCTION_TOP_FRAME) &&
	    !go_function_is(table, function, "runtime.sigtramp"))
		return UNWIND_COMPLETE;
	if (!go_function_value(table, function, function->frame_sizes, location_address(site),
			       &size) ||
	    size < 0 || size > INT32_MAX / 2)
		return UNWIND_NO_INFO;

	frame_row(site->module->arch, size, row);
	if (go_function_is(table, function, "runtime.asyncPreempt") ||
	    go_function_is(table, function, "runtime.sigpanic"))
		row_make_injected(site->module->arch, row);
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (go_function_is(table, function, switches[i].name))
			row->go_switch = switches[i].kind;
	}
	if (row->go_switch || !(function->flags & GO_FUNCTION_WRITES_SP))
		return UNWIND_OK;

	/* Calls into the vDSO borrow the system stack, and keep a frame pointer meanwhile. */
	struct function_range range = { function->start, function->end, true };

	if (!analysis_row_from_entry(analysis, site, &range, row))
		return UNWIND_NO_INFO;
	/* Spelt out, this rule lets the stack pointer go down. */
	row->rules[site->module->arch->sp] = (struct rule){ .kind = RULE_IS_CFA };
	return UNWIND_OK;
}

/* cgocallback runs on the goroutine, under a frame that it faked there. Its own is on the other. */
static enum unwind_status callback_undo(const struct row *row, const struct frame_state *frame,
					struct go_stacks *stacks, struct registers *registers)
{
	const struct arch *arch = frame->arch;
	uint64_t own_sp = stacks->system_sp;

	stacks->sp = registers->value[arch->sp] + row->cfa.offset;
	registers_set(registers, arch->sp, own_sp);
	/* The landing place that it replaced is in its lowest free word. */
	return stack_read(frame->stack,
			  own_sp + (arch->link == SLOT_NONE ? 0 : 2 * arch->word_size),
			  arch->word_size, &stacks->system_sp)
		       ? UNWIND_OK
		       : UNWIND_STACK_NOT_CAPTURED;
}

/* Called on the system stack, asmcgocall only aligns it, and keeps the old sp under a nil g. */
static bool alignment_undo(const struct frame_state *frame, struct registers *registers)
{
	const struct arch *arch = frame->arch;
	uint64_t sp = registers->value[arch->sp], old_sp, g;

	for (uint64_t at = sp; at < sp + SWITCH_FRAME_SIZE / 2; at += arch->word_size) {
		if (stack_read(frame->stack, at, arch->word_size, &old_sp) && old_sp > at &&
		    old_sp - sp <= SWITCH_FRAME_SIZE &&
		    stack_read(frame->stack, at + arch->word_size, arch->word_size, &g) && !g) {
			registers_set(registers, arch->sp, old_sp);
			return true;
		}
	}
	return false;
}

/* Moves @registers back to the stack that the frame was called on. */
static enum unwind_status switch_undo(const struct row *row, const struct frame_state *frame,
				      struct go_stacks *stacks, struct registers *registers)
{
	const struct arch *arch = frame->arch;
	uint64_t sp = registers->value[arch->sp];
	bool on_goroutine = sp >= stacks->start && sp < stacks->end;

	if (!stacks->system_sp)
		return UNWIND_STACK_NOT_CAPTURED;
	if (row->go_switch == GO_SWITCH_TO_GOROUTINE)
		return on_goroutine ? callback_undo(row, frame, stacks, registers) : UNWIND_OK;
	if (on_goroutine)
		return UNWIND_OK;

	bool has_switched = stacks->system_sp - sp <= SWITCH_FRAME_SIZE;

	/* The scheduler starts afresh at the top of the system stack; it serves no one goroutine.
	 */
	if (row->go_switch == GO_SWITCH_TO_SCHEDULER ||
	    (row->go_switch == GO_SWITCH_TO_GROW && !stacks->end))
		return has_switched ? UNWIND_COMPLETE : UNWIND_NO_INFO;
	if (!has_switched || !stacks->end)
		return row->go_switch == GO_SWITCH_TO_SYSTEM && alignment_undo(frame, registers)
			       ? UNWIND_OK
			       : UNWIND_NO_INFO;

	registers_set(registers, arch->sp, stacks->sp);
	return UNWIND_OK;
}

enum unwind_status go_switch_step(const struct row *row, const struct frame_state *frame,
				  struct go_stacks *stacks, struct registers *caller)
{
	struct registers registers = *frame->registers;
	struct frame_state undone = *frame;
	unsigned int sp = frame->arch->sp;
	enum unwind_status status = switch_undo(row, frame, stacks, &registers);

	if (status != UNWIND_OK)
		return status;
	/* The others note their own stack pointer, but morestack notes its caller's state. */
	if (row->go_switch == GO_SWITCH_TO_GROW &&
	    registers.value[sp] != frame->registers->value[sp]) {
		*caller = (struct registers){ 0 };
		registers_set(caller, sp, stacks->sp);
		registers_set(caller, SLOT_PC, stacks->pc);
		if (frame->arch->link != SLOT_NONE)
			registers_set(caller, frame->arch->link, stacks->link);
		return UNWIND_OK;
	}
	undone.registers = &registers;
	return row_step(row, &undone, caller);
}
