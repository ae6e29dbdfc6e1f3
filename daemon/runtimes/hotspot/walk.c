/*
 * A compiled frame has the size that its blob gives, and an interpreted one hangs on the frame
 * pointer. That is all there is to a frame that has called Java code. The innermost frame may be
 * half built, so each of its possible exits is checked against the code that it would return to.
 */
#include "daemon/runtimes/hotspot/walk.h"

#include <sys/param.h>

#include "daemon/base/text.h"

#define CODE_SIZE 128
/* A stub saves all vector registers at most, and an adapter copies up to 255 arguments. */
#define MAX_STUB_FRAME_SIZE 4096

#define FIXED_FUNCTION(text)                                                                       \
	{                                                                                          \
		.references = 1, .language = "java", .name = text, .file = ""                      \
	}

static struct runtime_function unknown_function = FIXED_FUNCTION(UNKNOWN_FUNCTION_NAME("java"));
static struct runtime_function interpreter_stub = FIXED_FUNCTION(STUB_NAME("Interpreter"));
static struct runtime_function call_stub = FIXED_FUNCTION(STUB_NAME("call_stub"));

/* What the current frame has called. That limits where it can be. */
enum callee {
	CALLEE_OTHER, /* native code or a stub, which may be called without any record */
	CALLEE_JAVA,
};

struct jvm_walk {
	struct jvm_sample sample;
	struct managed_run *run;
	const struct arch *arch;
	const struct jvm_attachment *attachment;
	enum callee callee;
	bool has_unknown;
};

static uint64_t pc_of(const struct jvm_walk *walk, const struct registers *registers)
{
	return registers->value[SLOT_PC] & walk->run->code_address_mask;
}

static bool word_read(const struct jvm_walk *walk, uint64_t address, uint64_t *word)
{
	return stack_read(walk->sample.stack, address, JVM_WORD, word);
}

static bool is_in_interpreter(const struct jvm_walk *walk, uint64_t pc)
{
	return codelets_hold(&walk->attachment->codelets, pc);
}

/* Whether the frame at @pc is found by its frame pointer, whatever the stack pointer is. */
static bool needs_no_sp(const struct jvm_walk *walk, uint64_t pc)
{
	return is_in_interpreter(walk, pc) || pc == walk->attachment->layout.call_stub_return;
}

static void frame_add(struct jvm_walk *walk, struct runtime_function *function, uint32_t line)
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

/* Finds the code that a frame with these @registers is to continue in. */
static struct jvm_code caller_code_find(struct jvm_walk *walk, const struct registers *registers)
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

/* The frames of a virtual thread that are still on the heap return through a stub. */
static bool is_return_barrier(const struct jvm_code *code, enum callee callee)
{
	return callee == CALLEE_JAVA && code->blob->blob.kind == BLOB_STUB &&
	       !code->site->facts.follows_call &&
	       text_starts_with(code->blob->blob.name, "StubRoutines (continuation");
}

static bool can_be_returned_to(const struct jvm_code *code, enum callee callee)
{
	if (!code->site)
		return false;
	if (code->blob->blob.kind == BLOB_COMPILED && callee == CALLEE_JAVA)
		return code->site->has_own_scopes;
	return code->site->has_own_scopes || code->site->facts.follows_call ||
	       is_return_barrier(code, callee);
}

/* Whether the frame with these @registers is one of the JVM's, which can have called @callee. */
static bool is_caller(struct jvm_walk *walk, const struct registers *registers, enum callee callee)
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

static bool exit_apply(const struct jvm_walk *walk, struct frame_exit way, struct registers *caller)
{
	const struct registers *registers = walk->run->registers;

	return frame_exit_apply(&way, walk->arch, walk->sample.stack, registers, caller) &&
	       caller->value[walk->arch->sp] >= registers->value[walk->arch->sp];
}

static enum unwind_status move_to(struct jvm_walk *walk, const struct registers *caller,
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

/* For an exit that is certain. The next step checks the return address. */
static enum unwind_status leave(struct jvm_walk *walk, struct frame_exit way, enum callee callee)
{
	struct registers caller;
	unsigned int base = way.pc.base;

	if (base < SLOT_COUNT && !(walk->run->registers->known & SLOT_BIT(base)))
		return UNWIND_REGISTER_UNKNOWN;
	if (!frame_exit_apply(&way, walk->arch, walk->sample.stack, walk->run->registers, &caller))
		return UNWIND_STACK_NOT_CAPTURED;
	return move_to(walk, &caller, callee);
}

/* Takes the first of the @ways that leads to a caller. */
static enum unwind_status leave_by_first(struct jvm_walk *walk, const struct frame_exit *ways,
					 size_t count, enum callee callee)
{
	struct registers caller;

	for (size_t i = 0; i < count; i++) {
		if (exit_apply(walk, ways[i], &caller) && is_caller(walk, &caller, callee))
			return move_to(walk, &caller, callee);
	}
	return UNWIND_NO_INFO;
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

/*
 * Between a call and the callee's frame, an adapter or the interpreter's entry moves the return
 * address between a register and the stack. At some point it notes the caller's stack pointer in
 * another register. Stale values may pass for either, so all that are plausible have to agree.
 */
static enum unwind_status leave_transition(struct jvm_walk *walk, bool has_sender_sp)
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

		/* While an adapter patches its caller, the register points to the return address.
		 */
		*caller_sp = roundup(*caller_sp, JVM_STACK_ALIGNMENT);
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
	return found.known ? move_to(walk, &found, CALLEE_JAVA) : UNWIND_NO_INFO;
}

/* The bytes at the pc of an interrupted frame. Only the sampled frame comes with them. */
static struct span code_at(const struct jvm_walk *walk, uint64_t pc, uint8_t bytes[CODE_SIZE])
{
	const struct unwind_input *input = walk->run->input;

	if (input->code.address == pc && input->code.size >= CODE_SIZE / 2)
		return input->code;
	walk->sample.view->was_unusual = true;
	if (input->read_code && input->read_code(input->context, pc, bytes, CODE_SIZE))
		return (struct span){ bytes, CODE_SIZE, pc };
	return (struct span){ .address = pc };
}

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
		frame_add(walk, NULL, 0);
		return;
	}
	if (has_live_bcp && registers_get(walk->run->registers, convention->bcp, &live) &&
	    live - method->bytecode < method->bytecode_size)
		bcp = live;
	frame_add(
		walk, method->function,
		java_line_at(method->lines, method->line_count, (int32_t)(bcp - method->bytecode)));
}

static enum unwind_status interpreter_leaving_step(struct jvm_walk *walk, uint64_t pc)
{
	uint8_t bytes[CODE_SIZE];
	struct span code = code_at(walk, pc, bytes);
	struct frame_exit ways[2];
	struct registers caller;

	if (!interpreter_exit_find(walk->arch, &code, &ways[0]))
		return UNWIND_NO_INFO;
	ways[1] = ways[0];
	ways[1].sp = value_sum(walk->arch->sp, 0);
	return leave_by_first(walk,
			      exit_apply(walk, ways[1], &caller) &&
					      needs_no_sp(walk, pc_of(walk, &caller))
				      ? &ways[1]
				      : &ways[0],
			      1, CALLEE_JAVA);
}

static enum unwind_status interpreter_step(struct jvm_walk *walk, uint64_t pc)
{
	const struct jvm_convention *convention = &walk->sample.jvm->convention;
	const struct arch *arch = walk->arch;
	const struct managed_run *run = walk->run;
	enum codelet_state state = codelet_state_at(&walk->attachment->codelets, pc);
	struct frame_exit way = exit_by_record(arch->fp, 0);
	uint64_t sp = run->registers->value[arch->sp], fp;

	if (state == CODELET_ENTERING || state == CODELET_LEAVING) {
		frame_add(walk, &interpreter_stub, 0);
		if (state == CODELET_ENTERING)
			return leave_transition(walk, true);
		return run->interrupted ? interpreter_leaving_step(walk, pc) : UNWIND_NO_INFO;
	}
	if (!registers_get(run->registers, arch->fp, &fp))
		return UNWIND_REGISTER_UNKNOWN;
	if (fp < sp || fp % JVM_WORD)
		return UNWIND_NO_FRAME_POINTER;
	/* On arm64 the stack pointer of a callee may be given as the top of the callee's frame. */
	if (run->interrupted && (state == CODELET_BUILDING || sp > fp + convention->bcp_offset))
		frame_add(walk, &interpreter_stub, 0);
	else
		interpreted_frame_add(walk, fp, run->interrupted && state == CODELET_IN_BYTECODE);

	uint64_t return_address;

	/* The frame's locals begin in the caller's frame, so a compiled caller's size has changed.
	 */
	if (word_read(walk, fp + JVM_WORD, &return_address) &&
	    !needs_no_sp(walk, return_address & run->code_address_mask))
		way.sp = state == CODELET_BUILDING
				 ? value_sum(convention->sender_sp, 0)
				 : (struct value){ VALUE_LOADED, arch->fp, SENDER_SP_OFFSET };
	return leave(walk, way, CALLEE_JAVA);
}

static struct frame_exit exit_by_size(const struct jvm_walk *walk, const struct jvm_blob *blob,
				      int32_t pushed)
{
	return exit_by_record(walk->arch->sp, pushed + (int32_t)blob->frame_size - JVM_RECORD_SIZE);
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

/* For the innermost frame of a blob that has a size. */
static enum unwind_status leave_by_shape(struct jvm_walk *walk, const struct jvm_blob *blob,
					 const struct frame_shape *shape, enum callee callee)
{
	struct frame_exit ways[] = { exit_by_size(walk, blob, shape->pushed),
				     exit_by_size(walk, blob, 0) };

	if (shape->kind == SHAPE_UNKNOWN)
		return UNWIND_NO_INFO;
	if (shape->kind == SHAPE_EXACT)
		return leave(walk, shape->exit, callee);
	if (has_left_frame(walk, blob, shape))
		return leave(walk, exit_at_entry(walk->arch), callee);
	if (blob->kind == BLOB_NATIVE)
		return leave(walk, exit_by_record(walk->arch->fp, 0), callee);
	if (!shape->pushed)
		return leave(walk, ways[0], callee);
	/* The size of a stub includes the registers that it has pushed. */
	if (!blob->method) {
		ways[1] = ways[0];
		ways[0] = exit_by_size(walk, blob, 0);
	}
	return leave_by_first(walk, ways, ARRAY_SIZE(ways), callee);
}

/* If @is_bare, the thread is not in the method's own code, so nothing that is inlined runs. */
static void compiled_frames_add(struct jvm_walk *walk, const struct jvm_code *code, bool is_bare)
{
	struct jvm_sample *sample = &walk->sample;
	struct cached_site *site = code->site;

	if (!code->is_certain) {
		frame_add(walk, NULL, 0);
		return;
	}
	presence_confirm(&code->blob->presence, sample->view->time);
	history_add_number(&sample->jvm->history, OBJECT_CODE, code->blob->blob.id);
	if (is_bare || !site) {
		const struct cached_method *method =
			jvm_method_find(sample, code->blob->blob.method);

		frame_add(walk, method ? method->function : NULL,
			  method && site ? method->function->start_line : 0);
		return;
	}
	jvm_site_name(sample, site);
	for (size_t i = 0; i < site->frame_count; i++)
		frame_add(walk, site->frames[i].function, site->frames[i].line);
}

static enum unwind_status interrupted_nmethod_step(struct jvm_walk *walk,
						   const struct jvm_code *code, uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	uint8_t bytes[CODE_SIZE];
	struct registers caller;

	/* The method has just called one of its own stubs, which jumps to the callee. */
	if (pc >= blob->stubs) {
		if (exit_apply(walk, exit_at_entry(walk->arch), &caller) &&
		    pc_of(walk, &caller) - blob->code < blob->stubs - blob->code &&
		    is_caller(walk, &caller, CALLEE_OTHER))
			return move_to(walk, &caller, CALLEE_OTHER);
		compiled_frames_add(walk, &(struct jvm_code){ code->blob, NULL, true }, true);
		return UNWIND_NO_INFO;
	}

	struct span instructions = code_at(walk, pc, bytes);
	struct frame_shape shape = frame_shape_find(walk->arch, blob, &instructions);

	compiled_frames_add(walk, code, is_in_prologue(blob, pc));
	return leave_by_shape(walk, blob, &shape, CALLEE_JAVA);
}

static enum unwind_status nmethod_step(struct jvm_walk *walk, const struct jvm_code *code)
{
	const struct jvm_blob *blob = &code->blob->blob;

	compiled_frames_add(walk, code, false);
	if (!blob->frame_size)
		return UNWIND_NO_INFO;
	if (walk->callee != CALLEE_JAVA && blob->kind == BLOB_COMPILED &&
	    code->site->facts.follows_call && code->site->facts.shape.kind != SHAPE_UNKNOWN)
		return leave_by_shape(walk, blob, &code->site->facts.shape, CALLEE_JAVA);
	return leave(walk,
		     blob->kind == BLOB_NATIVE ? exit_by_record(walk->arch->fp, 0)
					       : exit_by_size(walk, blob, 0),
		     CALLEE_JAVA);
}

/* An adapter calls the JVM to patch its caller. On x86 it keeps the stack pointer in a register. */
static enum unwind_status adapter_call_step(struct jvm_walk *walk)
{
	unsigned int base = walk->sample.jvm->convention.sender_sp;

	if (arch_has_link_register(walk->arch))
		return leave(walk, exit_by_record(walk->arch->fp, 0), CALLEE_JAVA);
	return leave(walk,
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
	    (is_in_interpreter(walk, pc_of(walk, &caller)) && strcmp(blob->name, "SafepointBlob") &&
	     strcmp(blob->name, "ExceptionBlob")))
		return UNWIND_NO_INFO;
	return move_to(walk, &caller, CALLEE_OTHER);
}

static enum unwind_status called_stub_step(struct jvm_walk *walk, const struct jvm_code *code,
					   uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	const struct registers *registers = walk->run->registers;
	bool interrupted = walk->run->interrupted;
	uint8_t bytes[CODE_SIZE];
	struct span instructions = interrupted ? code_at(walk, pc, bytes) : (struct span){ 0 };
	struct frame_shape shape = interrupted ? frame_shape_find(walk->arch, blob, &instructions)
					       : code->site->facts.shape;
	struct frame_exit by_record = exit_by_record(walk->arch->fp, 0);
	uint64_t fp;

	if (!interrupted && blob->frame_size && shape.kind != SHAPE_UNKNOWN)
		return leave_by_shape(walk, blob, &shape, CALLEE_OTHER);
	if ((shape.kind == SHAPE_EXACT || (shape.ends_in_jump && shape.pushed)) &&
	    leave_by_first(walk, &shape.exit, 1, CALLEE_OTHER) == UNWIND_OK)
		return UNWIND_OK;
	/* Any other stub that makes calls keeps a frame pointer. */
	if (!interrupted && !shape.ends_in_jump && registers_get(registers, walk->arch->fp, &fp) &&
	    fp - registers->value[walk->arch->sp] < MAX_STUB_FRAME_SIZE &&
	    leave_by_first(walk, &by_record, 1, CALLEE_OTHER) == UNWIND_OK)
		return UNWIND_OK;
	walk->run->is_in_last_frame = true;
	return UNWIND_OK;
}

static enum unwind_status stub_step(struct jvm_walk *walk, const struct jvm_code *code, uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	bool interrupted = walk->run->interrupted;

	presence_confirm(&code->blob->presence, walk->sample.view->time);
	if (!interrupted && is_return_barrier(code, walk->callee)) {
		/* The frame pointer is that of the method that has entered the continuation. */
		frame_add(walk, NULL, 0);
		return leave(walk, exit_by_record(walk->arch->fp, 0), CALLEE_JAVA);
	}
	frame_add(walk, code->blob->stub, 0);
	if (blob->kind == BLOB_DISPATCH)
		return leave(walk, exit_at_entry(walk->arch), CALLEE_JAVA);
	if (blob->kind == BLOB_ADAPTER)
		return interrupted ? leave_transition(walk, false) : adapter_call_step(walk);
	if (blob->kind == BLOB_INTERRUPT)
		return interrupt_step(walk, blob);
	return called_stub_step(walk, code, pc);
}

static enum unwind_status step(struct jvm_walk *walk, uint64_t pc)
{
	const struct managed_run *run = walk->run;

	walk->sample.sp = run->registers->value[walk->arch->sp];
	if (is_in_interpreter(walk, pc))
		return interpreter_step(walk, pc);
	if (pc == walk->attachment->layout.call_stub_return) {
		frame_add(walk, &call_stub, 0);
		return leave(walk, exit_by_record(walk->arch->fp, 0), CALLEE_OTHER);
	}

	struct jvm_code code = run->interrupted ? jvm_code_find(&walk->sample, pc, false)
						: caller_code_find(walk, run->registers);

	/* Only the return address of an nmethod can show that its frame has the size of another. */
	if (!code.blob || (!run->interrupted && !code.site) ||
	    (!code.is_certain && (run->interrupted || !code.site->has_own_scopes))) {
		frame_add(walk, NULL, 0);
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
