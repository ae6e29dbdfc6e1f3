/* Splits an x86 instruction into its fields (Intel SDM volume 2, chapter 2 and appendix A). */
#pragma once

#include "unwind/cursor.h"

enum {
	X86_NO_REGISTER = -1,
	X86_RIP = -2
};

struct x86_fields {
	uint8_t size;
	/*
	 * Opcodes of the two-byte map are 0x0fNN. The other maps, VEX and EVEX all give 0xffff, and
	 * only their size is decoded. The exception is vmovq to a general register, which is movq.
	 */
	uint16_t opcode;
	bool whole_word; /* the operand is as wide as an address */
	bool short_operand;
	bool has_memory;
	bool plain_memory; /* at base + displacement: no index, segment or narrow address */
	/* Registers, by their numbers in the encoding. */
	int8_t reg, rm;		/* rm is the base, if it has memory */
	int8_t opcode_register; /* in the opcode's low bits */
	int64_t displacement, immediate;
};

/* Returns false if there is no valid instruction at @address. */
bool x86_fields_read(const struct span *code, uint64_t address, bool is_64,
		     struct x86_fields *fields);
