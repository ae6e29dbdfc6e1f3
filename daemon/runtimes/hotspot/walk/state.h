/* The state of a walk through a JVM's frames, and the moves that all kinds of frame share. */
#pragma once

#include "daemon/runtimes/hotspot/jvm.h"

#define CODE_SIZE 128
/* A stub saves all vector registers at most, and an adapter copies up to 255 arguments. */
#define MAX_STUB_FRAME_SIZE 4096

/* Defines a function that is never freed. */
#define FIXED_FUNCTION(variable, text)                                                             \
	static struct runtime_function variable = { 1, "java", text, .file = "" }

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

static inline uint64_t pc_of(const struct jvm_walk *walk, const struct registers *registers)
{
	return registers->value[SLOT_PC] & walk->run->code_address_mask;
}

static inline bool word_read(const struct jvm_walk *walk, uint64_t address, uint64_t *word)
{
	return stack_read(walk->sample.stack, address, JVM_WORD, word);
}

static inline bool is_in_interpreter(const struct jvm_walk *walk, uint64_t pc)
{
	return codelets_hold(&walk->attachment->codelets, pc);
}

/* Whether the frame at @pc is found by its frame pointer, whatever the stack pointer is. */
static inline bool needs_no_sp(const struct jvm_walk *walk, uint64_t pc)
{
	return is_in_interpreter(walk, pc) || pc == walk->attachment->layout.call_stub_return;
}

static inline struct frame_exit exit_by_size(const struct jvm_walk *walk,
					     const struct jvm_blob *blob, int32_t pushed)
{
	return exit_by_record(walk->arch->sp, pushed + (int32_t)blob->frame_size - JVM_RECORD_SIZE);
}

/* A NULL @function is [unknown java]. */
void java_frame_add(struct jvm_walk *walk, struct runtime_function *function, uint32_t line);

/* The bytes at the pc of an interrupted frame. Only the sampled frame comes with them. */
struct span interrupted_code(const struct jvm_walk *walk, uint64_t pc, uint8_t bytes[CODE_SIZE]);

/* Finds the code that a frame with these @registers is to continue in. */
struct jvm_code caller_code_find(struct jvm_walk *walk, const struct registers *registers);

/* The frames of a virtual thread that are still on the heap return through a stub. */
bool is_return_barrier(const struct jvm_code *code, enum callee callee);

bool can_be_returned_to(const struct jvm_code *code, enum callee callee);

/* Whether the frame with these @registers is one of the JVM's, which can have called @callee. */
bool is_caller(struct jvm_walk *walk, const struct registers *registers, enum callee callee);

/* Returns false if @way cannot be followed, or does not lead up the stack. */
bool exit_apply(const struct jvm_walk *walk, struct frame_exit way, struct registers *caller);

enum unwind_status caller_enter(struct jvm_walk *walk, const struct registers *caller,
				enum callee callee);

/* For an exit that is certain. The next step checks the return address. */
enum unwind_status exit_take(struct jvm_walk *walk, struct frame_exit way, enum callee callee);

/* Takes @way only if it leads to a caller, and returns whether it did. */
bool exit_try(struct jvm_walk *walk, struct frame_exit way, enum callee callee);

/*
 * Between a call and the callee's frame, an adapter or the interpreter's entry moves the return
 * address between a register and the stack. At some point it notes the caller's stack pointer in
 * another register. Stale values may pass for either, so all that are plausible have to agree.
 */
enum unwind_status transition_leave(struct jvm_walk *walk, bool has_sender_sp);

/* For the innermost frame of a blob that has a size. */
enum unwind_status sized_frame_leave(struct jvm_walk *walk, const struct jvm_blob *blob,
				     const struct frame_shape *shape, enum callee callee);
