/* The frame of an nmethod has the size that its blob gives, if it has called Java code. */
#include "daemon/runtimes/hotspot/walk/steps.h"

/* If @is_bare, the thread is not in the method's own code, so nothing that is inlined runs. */
static void compiled_frames_add(struct jvm_walk *walk, const struct jvm_code *code, bool is_bare)
{
	struct jvm_sample *sample = &walk->sample;
	struct cached_site *site = code->site;

	if (!code->is_certain) {
		java_frame_add(walk, NULL, 0);
		return;
	}
	presence_confirm(&code->blob->presence, sample->view->time);
	if (is_bare || !site) {
		const struct cached_method *method =
			jvm_method_find(sample, code->blob->blob.method);

		java_frame_add(walk, method ? method->function : NULL,
			       method && site ? method->function->start_line : 0);
		return;
	}
	jvm_site_name(sample, site);
	for (size_t i = 0; i < site->frame_count; i++)
		java_frame_add(walk, site->frames[i].function, site->frames[i].line);
}

enum unwind_status interrupted_nmethod_step(struct jvm_walk *walk, const struct jvm_code *code,
					    uint64_t pc)
{
	const struct jvm_blob *blob = &code->blob->blob;
	uint8_t bytes[CODE_SIZE];
	struct registers caller;

	/* The method has just called one of its own stubs, which jumps to the callee. */
	if (pc >= blob->stubs) {
		if (exit_apply(walk, exit_at_entry(walk->arch), &caller) &&
		    pc_of(walk, &caller) - blob->code < blob->stubs - blob->code &&
		    is_caller(walk, &caller, CALLEE_OTHER))
			return caller_enter(walk, &caller, CALLEE_OTHER);
		compiled_frames_add(walk, &(struct jvm_code){ code->blob, NULL, true }, true);
		return UNWIND_NO_INFO;
	}

	struct span instructions = interrupted_code(walk, pc, bytes);
	struct frame_shape shape = frame_shape_find(walk->arch, blob, &instructions);

	compiled_frames_add(walk, code, is_in_prologue(blob, pc));
	return sized_frame_leave(walk, blob, &shape, CALLEE_JAVA);
}

enum unwind_status nmethod_step(struct jvm_walk *walk, const struct jvm_code *code)
{
	const struct jvm_blob *blob = &code->blob->blob;

	compiled_frames_add(walk, code, false);
	if (!blob->frame_size)
		return UNWIND_NO_INFO;
	if (walk->callee != CALLEE_JAVA && blob->kind == BLOB_COMPILED &&
	    code->site->facts.follows_call && code->site->facts.shape.kind != SHAPE_UNKNOWN)
		return sized_frame_leave(walk, blob, &code->site->facts.shape, CALLEE_JAVA);
	return exit_take(walk,
			 blob->kind == BLOB_NATIVE ? exit_by_record(walk->arch->fp, 0)
						   : exit_by_size(walk, blob, 0),
			 CALLEE_JAVA);
}
