/* Where a body of kernel code is loaded: the kernel proper, a module or a BPF program. */
#pragma once

#include "daemon/binary/elf_file.h"

struct kernel_text {
	uint64_t start, size;		   /* both 0 if they are not known */
	char build_id[BUILD_ID_TEXT_SIZE]; /* hexadecimal; empty if there is none */
};

/* A function that the kernel can unload, as it was at the time of a sample. */
struct kernel_function {
	struct kernel_text text;
	char name[]; /* "function" in a BPF program, or "function [module]" */
};

/* A source of the kernel's names: the running kernel, or a copy of its list of symbols. */
struct kernel_names {
	/*
	 * Returns "function" or "function [module]", or NULL if @address has no name. Fills in the
	 * zeroed @text with the text that holds @address, if that is known.
	 */
	const char *(*find)(void *context, uint64_t address, struct kernel_text *text);
	void *context;
};

static inline bool kernel_text_holds(const struct kernel_text *text, uint64_t address)
{
	return address - text->start < text->size;
}

/* Fills in the build id of the running kernel. */
void kernel_build_id_read(struct kernel_text *text);

/* Fills in what sysfs shows of a loaded module. */
void module_text_read(const char *module, struct kernel_text *text);

#define BPF_TAG_DIGITS 16

/*
 * The kernel calls a BPF program bpf_prog_TAG_NAME, where TAG is a hash of its instructions.
 * Returns the tag within @name, or NULL if @name is not that of a BPF program.
 */
const char *bpf_program_tag(const char *name);
