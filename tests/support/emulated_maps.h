/*
 * The code regions of a program that runs under qemu-user. The emulator maps the program's files
 * itself, at a fixed distance from where the program sees them, and not as executable.
 */
#pragma once

#include "tests/support/target.h"

/* All fields but the first two start as zeros. */
struct emulated_maps {
	const struct target *target;
	const struct arch *arch;
	ARRAY(struct code_region) regions;
};

void emulated_maps_deinit(struct emulated_maps *maps);

/*
 * A callback of struct target. Rereads the mappings for an unknown address. The program must never
 * unmap code.
 */
bool emulated_find_region(void *maps, uint64_t address, struct code_region *region);

/* Adds a page that is in no file, such as the emulator's page of signal trampolines. */
void emulated_page_add(struct emulated_maps *maps, uint64_t address);

/*
 * A callback of struct target. It knows only regions that have been found, which include all code
 * that has run.
 */
bool emulated_is_code(void *maps, uint64_t address);

/*
 * Notes that the program runs at @pc. If that is in no file, its page is added as generated code.
 */
void emulated_pc_note(struct emulated_maps *maps, uint64_t pc);
