/* The registers that each kernel architecture offers, by name. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"
#include "daemon/base/memory.h"

enum register_kind {
	REGISTER_WORD,	     /* of the interrupted pt_regs */
	REGISTER_FAULT_WORD, /* POWER: the same, but only some traps write it */
	REGISTER_VG,
	REGISTER_VECTOR,
	REGISTER_MASK,
};

#define NO_WORD UINT8_MAX

struct named_register {
	char name[12];
	uint8_t kind;
	uint8_t size; /* in bytes */
	/* The word of pt_regs, or the register's number, in 64-bit and in 32-bit code; or NO_WORD.
	 */
	uint8_t index, index32;
};

struct register_list {
	struct named_register *items;
	size_t count, capacity;
};

/* What a machine has. */
struct register_machine {
	enum sample_abi abi; /* the kernel's own */
	uint8_t vector_size; /* x86: 16, 32 or 64 bytes; the last brings 32 registers and the masks
			      */
	bool has_vg;
};

struct register_machine register_machine_probe(void);

/*
 * Adds the registers in @text, each once: names in any letter case, ranges such as zmm0-31, and
 * groups, between commas or spaces. Logs what is wrong, with the names that would work.
 */
int register_list_parse(struct register_list *list, const char *text,
			const struct register_machine *machine);

/* Whether any architecture has a register of that @name, in lower case. */
bool register_name_exists(const char *name);

/* The names that @machine offers of these kinds, in short; NULL for none. @kinds is a bit mask. */
char *register_names(const struct register_machine *machine, unsigned int kinds, bool aliases);
