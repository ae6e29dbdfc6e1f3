/* Each kind of stub has its own way to its caller. */
#include "daemon/runtimes/hotspot/walk/steps.h"

/* An adapter calls the JVM to patch its caller. On x86 it keeps the stack pointer in a register. */
static enum unwind_status adapter_call_step(struct jvm_walk *walk)
{
	unsigned int base = walk->sample.jvm->convention.sender_sp;

	if (arch_has_link_register(walk->arch))
		return exit_take(walk, exit_by_record(walk->arch->fp, 0), CALLEE_JAVA);
	return exit_take(walk,
			 (struct frame_exit){ value_sum(base, JVM_WORD),
					      (struct value){ VALUE_LOADED, base, 0 },
					      value_sum(walk->arch->fp, 0) },
			 CALLEE_JAVA);
}

/* While deoptimisation fills in the new interpreted frames, those hold stale methods. */
static enum unwind_status interrupt_step(struct jvm_walk *walk, const struct jvm_blob *blob)
{
	struct registers caller;

	if (walk->run->interrupted || !exit_apply(walk, exit_by_size(walk, blob, 0), &caller) ||
	    (blob->kind == BLOB_DEOPTIMISER && is_in_interpreter(walk, pc_of(walk, &caller))))
		return UNWIND_NO_INFO;
	return caller_enter(walk, &caller, CALLEE_OTHER);
}

static enum unwind_status called_stub_step(struct jvm_walk *walk, const struct jvm_code *code,
					   uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	const struct registers *registers = walk->run->registers;
	bool interrupted = walk->run->interrupted;
	uint8_t bytes[CODE_SIZE];
	struct span instructions =
		interrupted ? interrupted_code(walk, pc, bytes) : (struct span){ 0 };
	struct frame_shape shape = interrupted ? frame_shape_find(walk->arch, blob, &instructions)
					       : code->site->facts.shape;
	struct frame_exit by_record = exit_by_record(walk->arch->fp, 0);
	uint64_t fp;

	if (!interrupted && blob->frame_size && shape.kind != SHAPE_UNKNOWN)
		return sized_frame_leave(walk, blob, &shape, CALLEE_OTHER);
	if ((shape.kind == SHAPE_EXACT || (shape.ends_in_jump && shape.pushed)) &&
	    exit_try(walk, shape.exit, CALLEE_OTHER))
		return UNWIND_OK;
	/* Any other stub that makes calls keeps a frame pointer. */
	if (!interrupted && !shape.ends_in_jump && registers_get(registers, walk->arch->fp, &fp) &&
	    fp - registers->value[walk->arch->sp] < MAX_STUB_FRAME_SIZE &&
	    exit_try(walk, by_record, CALLEE_OTHER))
		return UNWIND_OK;
	walk->run->is_in_last_frame = true;
	return UNWIND_OK;
}

enum unwind_status stub_step(struct jvm_walk *walk, const struct jvm_code *code, uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	bool interrupted = walk->run->interrupted;

	presence_confirm(&code->blob->presence, walk->sample.view->time);
	if (!interrupted && is_return_barrier(code, walk->callee)) {
		/* The frame pointer is that of the method that has entered the continuation. */
		java_frame_add(walk, NULL, 0);
		return exit_take(walk, exit_by_record(walk->arch->fp, 0), CALLEE_JAVA);
	}
	java_frame_add(walk, code->blob->stub, 0);
	if (blob->kind == BLOB_DISPATCH)
		return exit_take(walk, exit_at_entry(walk->arch), CALLEE_JAVA);
	if (blob->kind == BLOB_ADAPTER)
		return interrupted ? transition_leave(walk, false) : adapter_call_step(walk);
	if (blob->kind == BLOB_INTERRUPT || blob->kind == BLOB_DEOPTIMISER)
		return interrupt_step(walk, blob);
	return called_stub_step(walk, code, pc);
}
