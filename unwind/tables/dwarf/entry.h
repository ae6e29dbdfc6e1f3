/*
 * CIEs and FDEs, in the dialects of .eh_frame (LSB 5.0 Core, 10.6) and .debug_frame (DWARF 5,
 * 6.4.1), and the encoded pointers that they hold.
 */
#pragma once

#include "unwind/cursor.h"
#include "unwind/status.h"

struct module;

/* Bounds the work of one lookup. The largest FDEs that compilers emit have tens of kilobytes. */
#define CFI_MAX_ENTRY_SIZE (1 << 20)

/* .eh_frame or .debug_frame */
struct cfi_section {
	struct span bytes;
	bool is_debug_frame;
};

/* What the relative pointer encodings are relative to. */
struct pointer_bases {
	const struct module *module;
	uint64_t section; /* the address of the cursor's offset 0 */
	uint64_t data, function;
};

struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t address_encoding;
	bool has_augmentation_data;
	bool signal_frame;
	bool has_personality; /* its functions may have landing pads for exceptions */
	struct cursor instructions;
};

struct fde {
	struct cie cie;
	uint64_t start, end;
	struct cursor instructions;
	struct pointer_bases bases;
};

/* Reads a DW_EH_PE_* pointer. An encoding that does not exist fails the cursor. */
uint64_t pointer_read(struct cursor *c, uint8_t encoding, const struct pointer_bases *bases);

/* Returns the size of a pointer of @encoding, or 0 if that depends on its value or position. */
size_t pointer_size(uint8_t encoding, const struct module *module);

/*
 * Parses the entry at *@offset. Advances *@offset to the next entry, or to the end of the section
 * if the length is invalid. Returns UNWIND_NO_INFO for a CIE or a terminator.
 */
enum unwind_status fde_parse(const struct cfi_section *section, const struct module *module,
			     uint64_t *offset, struct fde *fde);
