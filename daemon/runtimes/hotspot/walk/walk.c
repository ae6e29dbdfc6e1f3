#include "daemon/runtimes/hotspot/walk/walk.h"

#include "daemon/runtimes/hotspot/walk/steps.h"

FIXED_FUNCTION(call_stub, STUB_NAME("call_stub"));

static enum unwind_status step(struct jvm_walk *walk, uint64_t pc)
{
	const struct managed_run *run = walk->run;

	walk->sample.sp = run->registers->value[walk->arch->sp];
	if (is_in_interpreter(walk, pc))
		return interpreter_step(walk, pc);
	if (pc == walk->attachment->layout.call_stub_return) {
		java_frame_add(walk, &call_stub, 0);
		return exit_take(walk, exit_by_record(walk->arch->fp, 0), CALLEE_OTHER);
	}

	struct jvm_code code = run->interrupted ? jvm_code_find(&walk->sample, pc, false)
						: caller_code_find(walk, run->registers);

	/* An uncertain blob's size is believed only if this is one of its return addresses. */
	if (!code.blob || (!run->interrupted && !code.site) ||
	    (!code.is_certain && (run->interrupted || !code.site->has_own_scopes))) {
		java_frame_add(walk, NULL, 0);
		return UNWIND_NO_INFO;
	}
	if (!run->interrupted && !can_be_returned_to(&code, walk->callee))
		return UNWIND_BAD_RETURN_ADDRESS;
	if (!code.blob->blob.method)
		return stub_step(walk, &code, pc);
	return run->interrupted ? interrupted_nmethod_step(walk, &code, pc)
				: nmethod_step(walk, &code);
}

bool jvm_walk(struct jvm *jvm, struct process_view *view, struct managed_run *run)
{
	struct jvm_walk walk = {
		.sample = { jvm, view, &run->input->stack, run->code_address_mask },
		.run = run,
		.arch = jvm->convention.arch,
		.attachment = jvm->attachment,
	};

	while (run->status == UNWIND_OK && !run->is_in_last_frame) {
		uint64_t pc = pc_of(&walk, run->registers);

		if (!jvm_holds_code(jvm, pc)) {
			/* Native code enters Java code only through a stub. */
			if (walk.callee == CALLEE_JAVA)
				run->status = UNWIND_BAD_RETURN_ADDRESS;
			break;
		}
		run->status = step(&walk, pc);
		if (run->count == run->capacity)
			run->status = UNWIND_STACK_LIMIT;
	}
	return walk.has_unknown;
}
