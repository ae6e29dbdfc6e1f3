/*
 * Tells which kernel code an address belongs to, at the time of its sample.
 *
 * The kernel proper never changes: it is one image, and is named when the profile is written.
 * Modules and BPF programs come and go, so BPF names their frames in the ring, and each of their
 * functions is an image that keeps its name.
 */
#pragma once

#include "daemon/binary/kernel_text.h"
#include "daemon/sources/bpf/sampler.h"
#include "unwind/frame.h"

struct kernel_code;

/* Finds the text of the kernel proper, and tells @sampler. */
struct kernel_code *kernel_code_new(struct sampler *sampler);
void kernel_code_free(struct kernel_code *code);

/* The image of the kernel proper. */
struct image *kernel_code_image(const struct kernel_code *code);

/* Whether a @record of the ring is a struct kernel_name. */
bool is_kernel_name(const struct span *record);
/*
 * Takes in such a record. Before an address changes its name, it calls @flush, which must finish
 * with all frames that kernel_code_frame() has returned: their images may be freed.
 */
void kernel_code_learn(struct kernel_code *code, const struct span *record,
		       void (*flush)(void *context), void *context);
/* Forgets the names that no sample from @time on relies on. */
void kernel_code_sweep(struct kernel_code *code, uint64_t time);

/* Code without a name gets the address 0. */
struct frame kernel_code_frame(const struct kernel_code *code, uint64_t address);

/* The name of such a frame, which may be empty. It is valid until the next call. */
const char *kernel_code_function(struct kernel_code *code, const struct frame *frame);

/*
 * POWER's kernel reports the link register after each frame that was sampled or interrupted. Once
 * that function has made a call, the register points back into the function itself, and is no
 * frame. Returns whether @frame, which follows @previous, is such a value.
 */
bool kernel_code_is_stale_link(struct kernel_code *code, const struct frame *previous,
			       const struct frame *frame);

/* For struct kernel_names; @context is the struct kernel_code. */
const char *kernel_code_find(void *context, uint64_t address, struct kernel_text *text);
