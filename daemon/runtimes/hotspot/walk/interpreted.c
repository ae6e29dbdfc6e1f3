/* An interpreted frame hangs on the frame pointer, except while it is built or taken down. */
#include "daemon/runtimes/hotspot/walk/steps.h"

FIXED_FUNCTION(interpreter_stub, STUB_NAME("Interpreter"));

static void interpreted_frame_add(struct jvm_walk *walk, uint64_t fp, bool has_live_bcp)
{
	const struct jvm_convention *convention = &walk->sample.jvm->convention;
	uint64_t address, bcp, live;
	const struct cached_method *method =
		word_read(walk, fp + METHOD_OFFSET, &address) &&
				word_read(walk, fp + convention->bcp_offset, &bcp)
			? jvm_method_find(&walk->sample, address)
			: NULL;

	/* A native method has no bytecode. */
	if (!method || (method->bytecode_size && bcp - method->bytecode >= method->bytecode_size)) {
		java_frame_add(walk, NULL, 0);
		return;
	}
	if (has_live_bcp && registers_get(walk->run->registers, convention->bcp, &live) &&
	    live - method->bytecode < method->bytecode_size)
		bcp = live;
	java_frame_add(
		walk, method->function,
		java_line_at(method->lines, method->line_count, (int32_t)(bcp - method->bytecode)));
}

static enum unwind_status interpreter_leaving_step(struct jvm_walk *walk, uint64_t pc)
{
	uint8_t bytes[CODE_SIZE];
	struct span code = interrupted_code(walk, pc, bytes);
	struct frame_exit way, without_sp;
	struct registers caller;

	if (!interpreter_exit_find(walk->arch, &code, &way))
		return UNWIND_NO_INFO;
	/* The new stack pointer may come from an instruction whose result is not tracked. */
	without_sp = (struct frame_exit){ value_sum(walk->arch->sp, 0), way.pc, way.fp };
	if (exit_apply(walk, without_sp, &caller) && needs_no_sp(walk, pc_of(walk, &caller)))
		way = without_sp;
	return exit_try(walk, way, CALLEE_JAVA) ? UNWIND_OK : UNWIND_NO_INFO;
}

enum unwind_status interpreter_step(struct jvm_walk *walk, uint64_t pc)
{
	const struct jvm_convention *convention = &walk->sample.jvm->convention;
	const struct arch *arch = walk->arch;
	const struct managed_run *run = walk->run;
	enum codelet_state state = codelet_state_at(&walk->attachment->codelets, pc);
	struct frame_exit way = exit_by_record(arch->fp, 0);
	uint64_t sp = run->registers->value[arch->sp], fp;

	if (state == CODELET_ENTERING || state == CODELET_LEAVING) {
		java_frame_add(walk, &interpreter_stub, 0);
		if (state == CODELET_ENTERING)
			return transition_leave(walk, true);
		return run->interrupted ? interpreter_leaving_step(walk, pc) : UNWIND_NO_INFO;
	}
	if (!registers_get(run->registers, arch->fp, &fp))
		return UNWIND_REGISTER_UNKNOWN;
	if (fp < sp || fp % JVM_WORD)
		return UNWIND_NO_FRAME_POINTER;
	if (run->interrupted && (state == CODELET_BUILDING || sp > fp + convention->bcp_offset))
		java_frame_add(walk, &interpreter_stub, 0);
	else
		interpreted_frame_add(walk, fp, run->interrupted && state == CODELET_IN_BYTECODE);

	uint64_t return_address;

	/* The frame's locals lie below a compiled caller's stack pointer. */
	if (word_read(walk, fp + JVM_WORD, &return_address) &&
	    !needs_no_sp(walk, return_address & run->code_address_mask))
		way.sp = state == CODELET_BUILDING
				 ? value_sum(convention->sender_sp, 0)
				 : (struct value){ VALUE_LOADED, arch->fp, SENDER_SP_OFFSET };
	return exit_take(walk, way, CALLEE_JAVA);
}
