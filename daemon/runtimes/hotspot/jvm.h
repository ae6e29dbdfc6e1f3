/*
 * One running JVM: finds the code and the methods of a sample in the cache, and reads those that
 * are missing or may have changed. Only the main thread may call these functions.
 */
#pragma once

#include "daemon/runtimes/hotspot/cache.h"
#include "daemon/runtimes/runtime.h"

struct jvm {
	struct managed_process managed;
	struct jvm_build build;
	uint64_t bias;
	struct jvm_attachment *attachment; /* NULL until the JVM has started */
	uint64_t next_attempt, pause;	   /* for the attachment */
	struct jvm_convention convention;
	struct jvm_history history;
	struct jvm_cache cache;
};

/* The sample that is being walked. */
struct jvm_sample {
	struct jvm *jvm;
	struct process_view *view;
	const struct stack *stack;
	uint64_t code_address_mask;
	uint64_t sp;	 /* of the current frame. The frames above it are read along with it. */
	bool has_failed; /* no more is read for this sample */
};

/* Returns whether the JVM can be read. Until then, this tries less and less often. */
bool jvm_attach(struct jvm *jvm, const struct process *process);

static inline bool jvm_holds_code(const struct jvm *jvm, uint64_t address)
{
	const struct code_layout *code = &jvm->attachment->layout.code;

	return address >= code->start && address < code->end;
}

struct jvm_code {
	struct cached_blob *blob; /* NULL if there is none */
	struct cached_site *site; /* NULL if the scopes cannot be read */
	bool is_certain;	  /* otherwise the sample may have run an earlier blob there */
};

/* Finds the code at @pc, which is not in the interpreter. */
struct jvm_code jvm_code_find(struct jvm_sample *sample, uint64_t pc, bool is_return);

/* Returns NULL unless the Method at @address is certain to be the one that the sample ran. */
const struct cached_method *jvm_method_find(struct jvm_sample *sample, uint64_t address);

/* Names the frames of a site that the sample ran, as far as their methods are certain. */
void jvm_site_name(struct jvm_sample *sample, struct cached_site *site);
