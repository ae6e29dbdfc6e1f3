/* The registers that each kernel architecture offers, by name. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"
#include "daemon/base/memory.h"

enum register_kind {
	REGISTER_WORD,	     /* of the interrupted pt_regs */
	REGISTER_FAULT_WORD, /* POWER: a word that only some traps write */
	REGISTER_VG,
	REGISTER_VECTOR,
	REGISTER_MASK,
};

#define NO_WORD UINT8_MAX

struct named_register {
	char name[12];
	uint8_t kind;
	uint8_t size; /* in bytes */
	/*
	 * The register's word in pt_regs, or its number, in 64-bit code and in 32-bit code. NO_WORD
	 * if that code lacks it.
	 */
	uint8_t index, index32;
};

struct register_list {
	struct named_register *items;
	size_t count, capacity;
};

/* The registers that a machine has. */
struct register_machine {
	enum sample_abi abi; /* the kernel's own */
	/* On x86: 16, 32 or 64 bytes. With 64, there are 32 vector registers and the masks. */
	uint8_t vector_size;
	bool has_vg;
};

struct register_machine register_machine_probe(void);

/*
 * Adds the registers in @text, each once: names in any letter case, ranges such as zmm0-31, and
 * groups, between commas or spaces. An error's message lists the names that would work.
 */
int register_list_parse(struct register_list *list, const char *text,
			const struct register_machine *machine);

/* Whether any architecture has a register of that @name, in lower case. */
bool register_name_exists(const char *name);

/*
 * Lists the registers of @machine whose kinds are in the bit mask @kinds, with runs as ranges.
 * Returns NULL if there are none.
 */
char *register_names(const struct register_machine *machine, unsigned int kinds, bool aliases);
