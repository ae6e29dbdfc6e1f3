/*
 * The runtime of Go. It steps across the functions that switch between a goroutine's stack and the
 * thread's own stack, which Go calls the system stack. All other frames have ordinary rows.
 */
#include "daemon/runtimes/runtime.h"
#include "unwind/tables/go/source.h"

/* A switching function puts at most this many bytes on the system stack before its call. */
#define SWITCH_FRAME_SIZE 128

/*
 * cgocallback calls Go code on the goroutine's stack, under a frame that it has built there by
 * hand. Its own frame is on the system stack.
 */
static enum unwind_status callback_undo(const struct row *row, const struct frame_state *frame,
					struct go_record *stacks, struct registers *registers)
{
	const struct arch *arch = frame->arch;
	uint64_t own_sp = stacks->system_sp;

	stacks->sp = registers->value[arch->sp] + row->cfa.offset;
	registers_set(registers, arch->sp, own_sp);
	/* cgocallback keeps the previous system_sp in the lowest free word of its frame. */
	return stack_read(frame->stack,
			  own_sp + (arch->link == SLOT_NONE ? 0 : 2 * arch->word_size),
			  arch->word_size, &stacks->system_sp)
		       ? UNWIND_OK
		       : UNWIND_STACK_NOT_CAPTURED;
}

/*
 * If asmcgocall is called on the system stack, it only aligns that stack. It then saves the old
 * stack pointer in the word below a nil g.
 */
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
				      struct go_record *stacks, struct registers *registers)
{
	const struct arch *arch = frame->arch;
	uint64_t sp = registers->value[arch->sp];
	bool on_goroutine = sp >= stacks->start && sp < stacks->end;

	if (!stacks->system_sp)
		return UNWIND_STACK_NOT_CAPTURED;
	if (row->runtime_action == GO_SWITCH_TO_GOROUTINE)
		return on_goroutine ? callback_undo(row, frame, stacks, registers) : UNWIND_OK;
	if (on_goroutine)
		return UNWIND_OK;

	bool has_switched = stacks->system_sp - sp <= SWITCH_FRAME_SIZE;

	/*
	 * The scheduler restarts at the top of the system stack and works for no particular
	 * goroutine, so its stack ends here.
	 */
	if (row->runtime_action == GO_SWITCH_TO_SCHEDULER ||
	    (row->runtime_action == GO_SWITCH_TO_GROW && !stacks->end))
		return has_switched ? UNWIND_COMPLETE : UNWIND_NO_INFO;
	if (!has_switched || !stacks->end)
		return row->runtime_action == GO_SWITCH_TO_SYSTEM &&
				       alignment_undo(frame, registers)
			       ? UNWIND_OK
			       : UNWIND_NO_INFO;

	registers_set(registers, arch->sp, stacks->sp);
	return UNWIND_OK;
}

static enum unwind_status switch_step(const struct row *row, const struct frame_state *frame,
				      struct go_record *stacks, struct registers *caller)
{
	struct registers registers = *frame->registers;
	struct frame_state undone = *frame;
	unsigned int sp = frame->arch->sp;
	enum unwind_status status = switch_undo(row, frame, stacks, &registers);

	if (status != UNWIND_OK)
		return status;
	/* The other functions save their own stack pointer, but morestack saves its caller's. */
	if (row->runtime_action == GO_SWITCH_TO_GROW &&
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

/* @state holds a struct go_record. */
static enum unwind_status step(struct runtime_state *state, const struct row *row,
			       const struct frame_state *frame, struct registers *caller)
{
	struct go_record stacks;

	_Static_assert(sizeof(stacks) <= sizeof(*state), "the state must hold Go's section");

	memcpy(&stacks, state, sizeof(stacks));

	enum unwind_status status = switch_step(row, frame, &stacks, caller);

	memcpy(state, &stacks, sizeof(stacks));
	return status;
}

static void prepare_walk(const struct span *section, struct runtime_hook *hook)
{
	if (section->size != sizeof(struct go_record))
		return;
	hook->step = step;
	memcpy(&hook->state, section->data, sizeof(struct go_record));
}

const struct runtime go_runtime = { .tag = SECTION_GO, .prepare_walk = prepare_walk };
