/*
 * The code of a program that runs under qemu-user. The emulator maps the program's files itself,
 * at a fixed distance from where the program sees them, and not as executable.
 */
#pragma once

#include "tests/support/target.h"

/* Starts as zeros, but for the first two fields. */
struct emulated_maps {
	const struct target *target;
	const struct arch *arch;
	ARRAY(struct code_region) regions;
};

void emulated_maps_deinit(struct emulated_maps *maps);

/* For struct target. Looks for new mappings where it knows none; code must never be unmapped. */
bool emulated_find_region(void *maps, uint64_t address, struct code_region *region);

/* Makes known a page in no file, such as the emulator's own for signal trampolines. */
void emulated_page_add(struct emulated_maps *maps, uint64_t address);

/* For struct target. Code counts only once it has been found, as all is that has run. */
bool emulated_is_code(void *maps, uint64_t address);

/* The program runs at @pc. If that is in no file, its page is taken to hold generated code. */
void emulated_pc_note(struct emulated_maps *maps, uint64_t pc);
