/*
 * LLVM's disassembler, which turns one instruction into text. This runs in the DWARF worker.
 *
 * Only LLVM's C interface is used. It is the same in every release, so the newest libLLVM that is
 * installed is loaded, and the build needs none of LLVM's headers.
 */
#pragma once

#include <stdbool.h>

#include "unwind/cursor.h"

#define LLVM_TEXT_SIZE 256

enum code_set {
	SET_X86_64,
	SET_I386,
	SET_ARM64,
	SET_ARM,
	SET_THUMB,
	SET_PPC64LE,
	SET_COUNT
};

/* Returns a context, or NULL if no libLLVM can be loaded or it lacks the instruction set. */
void *llvm_open(enum code_set set, bool uses_intel_syntax);
void llvm_close(void *context);

/*
 * Decodes the first instruction of @code, and returns its size, or 0 if it is not known. A context
 * keeps the state of Thumb's IT blocks, so instructions must be decoded in order.
 */
size_t llvm_decode(void *context, struct span code, char text[LLVM_TEXT_SIZE]);
