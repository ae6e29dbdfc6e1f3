#include "daemon/runtimes/hotspot/walk/state.h"

#include "daemon/base/text.h"

FIXED_FUNCTION(unknown_function, UNKNOWN_FUNCTION_NAME("java"));

void java_frame_add(struct jvm_walk *walk, struct runtime_function *function, uint32_t line)
{
	struct managed_run *run = walk->run;

	walk->has_unknown |= !function;
	if (run->count == run->capacity)
		return;
	if (run->stack_pointers)
		run->stack_pointers[run->count] = run->registers->value[walk->arch->sp];
	run->frames[run->count++] =
		(struct frame){ function ? line : 0, function ?: &unknown_function,
				FRAME_INTERPRETED };
}

struct span interrupted_code(const struct jvm_walk *walk, uint64_t pc, uint8_t bytes[CODE_SIZE])
{
	const struct unwind_input *input = walk->run->input;

	if (input->code.address == pc && input->code.size >= CODE_SIZE / 2)
		return input->code;
	walk->sample.view->was_unusual = true;
	if (input->read_code && input->read_code(input->context, pc, bytes, CODE_SIZE))
		return (struct span){ bytes, CODE_SIZE, pc };
	return (struct span){ .address = pc };
}

struct jvm_code caller_code_find(struct jvm_walk *walk, const struct registers *registers)
{
	uint64_t pc = pc_of(walk, registers);
	struct jvm_code code = jvm_code_find(&walk->sample, pc, true);
	const struct jvm_blob *blob = code.blob ? &code.blob->blob : NULL;

	if (!blob || blob->kind != BLOB_COMPILED ||
	    (pc != blob->deopt_handlers[0] && pc != blob->deopt_handlers[1]))
		return code;
	if (!word_read(walk, registers->value[walk->arch->sp] + blob->original_pc_offset, &pc) ||
	    pc < blob->code || pc >= blob->end)
		return (struct jvm_code){ 0 };
	return jvm_code_find(&walk->sample, pc, true);
}

bool is_return_barrier(const struct jvm_code *code, enum callee callee)
{
	return callee == CALLEE_JAVA && code->blob->blob.kind == BLOB_STUB &&
	       !code->site->facts.follows_call &&
	       text_starts_with(code->blob->blob.name, "StubRoutines (continuation");
}

bool can_be_returned_to(const struct jvm_code *code, enum callee callee)
{
	if (!code->site)
		return false;
	if (code->blob->blob.kind == BLOB_COMPILED && callee == CALLEE_JAVA)
		return code->site->has_own_scopes;
	return code->site->has_own_scopes || code->site->facts.follows_call ||
	       is_return_barrier(code, callee);
}

bool is_caller(struct jvm_walk *walk, const struct registers *registers, enum callee callee)
{
	uint64_t pc = pc_of(walk, registers), sp = registers->value[walk->arch->sp], fp;

	if (needs_no_sp(walk, pc))
		return registers_get(registers, walk->arch->fp, &fp) && fp > sp &&
		       fp % JVM_WORD == 0;
	if (!jvm_holds_code(walk->sample.jvm, pc))
		return false;

	struct jvm_code code = caller_code_find(walk, registers);

	return can_be_returned_to(&code, callee) &&
	       (callee != CALLEE_JAVA || sp % JVM_STACK_ALIGNMENT == 0);
}

bool exit_apply(const struct jvm_walk *walk, struct frame_exit way, struct registers *caller)
{
	const struct registers *registers = walk->run->registers;

	return frame_exit_apply(&way, walk->arch, walk->sample.stack, registers, caller) &&
	       caller->value[walk->arch->sp] >= registers->value[walk->arch->sp];
}

enum unwind_status caller_enter(struct jvm_walk *walk, const struct registers *caller,
				enum callee callee)
{
	struct managed_run *run = walk->run;

	if (!run->interrupted &&
	    caller->value[walk->arch->sp] <= run->registers->value[walk->arch->sp])
		return UNWIND_NO_PROGRESS;
	run->registers->known = caller->known;
	run->registers->value[walk->arch->sp] = caller->value[walk->arch->sp];
	run->registers->value[walk->arch->fp] = caller->value[walk->arch->fp];
	run->registers->value[SLOT_PC] = caller->value[SLOT_PC];
	run->interrupted = false;
	walk->callee = callee;
	return UNWIND_OK;
}

enum unwind_status exit_take(struct jvm_walk *walk, struct frame_exit way, enum callee callee)
{
	struct registers caller;
	unsigned int base = way.pc.base;

	if (base < SLOT_COUNT && !(walk->run->registers->known & SLOT_BIT(base)))
		return UNWIND_REGISTER_UNKNOWN;
	if (!frame_exit_apply(&way, walk->arch, walk->sample.stack, walk->run->registers, &caller))
		return UNWIND_STACK_NOT_CAPTURED;
	return caller_enter(walk, &caller, callee);
}

bool exit_try(struct jvm_walk *walk, struct frame_exit way, enum callee callee)
{
	struct registers caller;

	return exit_apply(walk, way, &caller) && is_caller(walk, &caller, callee) &&
	       caller_enter(walk, &caller, callee) == UNWIND_OK;
}

/* Whether the @caller's own return address bears out its stack pointer. */
static bool has_caller(struct jvm_walk *walk, const struct registers *caller)
{
	if (needs_no_sp(walk, pc_of(walk, caller)))
		return true;

	const struct cached_blob *cached = caller_code_find(walk, caller).blob;
	struct registers next;

	if (!cached || cached->blob.kind != BLOB_COMPILED)
		return cached;

	struct frame_exit way =
		exit_by_record(walk->arch->sp, (int32_t)cached->blob.frame_size - JVM_RECORD_SIZE);

	return frame_exit_apply(&way, walk->arch, walk->sample.stack, caller, &next) &&
	       is_caller(walk, &next, CALLEE_JAVA);
}

enum unwind_status transition_leave(struct jvm_walk *walk, bool has_sender_sp)
{
	const struct jvm_convention *convention = &walk->sample.jvm->convention;
	const struct arch *arch = walk->arch;
	const struct frame_exit at_entry = exit_at_entry(arch);
	const struct value pcs[] = { at_entry.pc, value_sum(convention->return_address, 0) };
	const struct value sps[] = { value_sum(convention->sender_sp, 0), at_entry.sp };
	uint64_t sp = walk->run->registers->value[arch->sp];
	struct registers caller, found = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(pcs) * ARRAY_SIZE(sps); i++) {
		if (!exit_apply(walk, (struct frame_exit){ sps[i % 2], pcs[i / 2], at_entry.fp },
				&caller))
			continue;

		uint64_t *caller_sp = &caller.value[arch->sp];

		/*
		 * The register may point at the return address. The stack pointer may be past it
		 * already, if that has been popped.
		 */
		*caller_sp = (*caller_sp + (i % 2 ? 0 : JVM_WORD)) & -(uint64_t)JVM_STACK_ALIGNMENT;
		if (needs_no_sp(walk, pc_of(walk, &caller)))
			*caller_sp = sp;
		else if ((i % 2 && has_sender_sp) ||
			 (!has_sender_sp && *caller_sp - sp > MAX_STUB_FRAME_SIZE))
			continue;
		if (!is_caller(walk, &caller, CALLEE_JAVA) || !has_caller(walk, &caller))
			continue;
		if (found.known && (found.value[arch->sp] != *caller_sp ||
				    (found.value[SLOT_PC] != caller.value[SLOT_PC] &&
				     !(is_in_interpreter(walk, pc_of(walk, &found)) &&
				       is_in_interpreter(walk, pc_of(walk, &caller))))))
			return UNWIND_NO_INFO;
		found = caller;
	}
	return found.known ? caller_enter(walk, &found, CALLEE_JAVA) : UNWIND_NO_INFO;
}

/*
 * A far jump on arm64 looks like a switch, so the instructions do not show that it comes after the
 * epilogue. Then the link register holds a return address into other code, which it otherwise does
 * only if that is the frame's own.
 */
static bool has_left_frame(struct jvm_walk *walk, const struct jvm_blob *blob,
			   const struct frame_shape *shape)
{
	struct registers caller, by_size;

	if (!arch_has_link_register(walk->arch) || !walk->run->interrupted ||
	    !shape->ends_in_jump || !exit_apply(walk, exit_at_entry(walk->arch), &caller) ||
	    pc_of(walk, &caller) - blob->start < blob->end - blob->start)
		return false;
	return !(exit_apply(walk, exit_by_size(walk, blob, shape->pushed), &by_size) &&
		 pc_of(walk, &by_size) == pc_of(walk, &caller)) &&
	       is_caller(walk, &caller, CALLEE_JAVA);
}

enum unwind_status sized_frame_leave(struct jvm_walk *walk, const struct jvm_blob *blob,
				     const struct frame_shape *shape, enum callee callee)
{
	if (shape->kind == SHAPE_UNKNOWN)
		return UNWIND_NO_INFO;
	if (shape->kind == SHAPE_EXACT)
		return exit_take(walk, shape->exit, callee);
	if (has_left_frame(walk, blob, shape))
		return exit_take(walk, exit_at_entry(walk->arch), callee);
	if (blob->kind == BLOB_NATIVE)
		return exit_take(walk, exit_by_record(walk->arch->fp, 0), callee);
	if (blob->method)
		return exit_take(walk, exit_by_size(walk, blob, shape->pushed), callee);
	/* The size of a stub includes the registers that it has saved, but not every push. */
	struct value fp = shape->exit.fp;

	return exit_take(walk,
			 shape->ends_in_jump && fp.kind == VALUE_LOADED
				 ? exit_by_record(fp.base, fp.offset)
				 : exit_by_size(walk, blob, 0),
			 callee);
}
