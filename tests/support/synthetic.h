/*
 * Builds a module with hand-made CFI. Each section ends up in a block of its exact size, so that
 * the address sanitizer sees any overrun.
 */
#pragma once

#include "daemon/base/memory.h"
#include "unwind/module.h"

enum {
	SYNTHETIC_CODE = 0x1000,
	SYNTHETIC_CODE_SIZE = 0x1000,
	SYNTHETIC_HEADER = 0x4000,
	SYNTHETIC_FRAMES = 0x8000,
};

typedef ARRAY(uint8_t) byte_list;

/* A spec of zeros gives version 1, no augmentation, and the state just after a call on x86. */
struct cie_spec {
	uint8_t version;
	const char *augmentation;
	struct span before_alignments; /* "eh" and version 4 have fields here */
	struct span data;	       /* if the augmentation starts with 'z' */
	struct span fde_data;	       /* likewise */
	uint8_t code_alignment;
	struct span return_column;
	struct span instructions;
	bool wide;     /* 64-bit lengths */
	bool relative; /* FDEs hold pcrel sdata4 addresses, as `data` must then say */
};

struct synthetic {
	struct module module;
	bool is_debug_frame;
	uint8_t *code; /* starts as nops */
	byte_list frames, header;
	ARRAY(struct synthetic_fde) fdes;
	struct cie_spec cie;
	size_t cie_offset;
};

void synthetic_init(struct synthetic *s, const struct arch *arch, bool is_debug_frame);
void synthetic_deinit(struct synthetic *s);

void synthetic_cie(struct synthetic *s, struct cie_spec cie);
/* Adds an FDE for the last CIE. */
void synthetic_fde(struct synthetic *s, uint64_t start, uint64_t size, struct span instructions);
/* Writes .eh_frame_hdr for the FDEs so far. @encoding is datarel or absolute, of a fixed size. */
void synthetic_header(struct synthetic *s, uint8_t encoding);

/* Returns the module. From now on its bytes may be changed, but no more may be added. */
struct module *synthetic_finish(struct synthetic *s);

/* Returns row_text() at @address, or the name of the status. The caller frees it. */
char *synthetic_row(struct synthetic *s, uint64_t address);

void bytes_add(byte_list *list, struct span bytes);
void bytes_add_number(byte_list *list, uint64_t value, size_t width);
