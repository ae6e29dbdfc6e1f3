/* The kernel's functions, from a file in the format of /proc/kallsyms or System.map. */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/binary/kernel_text.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* Starts as zeros. */
struct kallsyms {
	ARRAY(struct kernel_symbol) symbols; /* by address */
	struct intern names;
	/*
	 * The kernel proper. kallsyms_read() sets its bounds if the file shows them, but not its
	 * build id.
	 */
	struct kernel_text text;
	struct intern module_names;
	ARRAY(struct kernel_text) modules; /* for each of those names */
};

/*
 * The kernel is loaded at a different address in each boot. If the symbol @anchor was at @address
 * when the samples were taken, the symbols of the kernel proper are moved to match. @anchor may be
 * NULL.
 */
int kallsyms_read(struct kallsyms *kallsyms, const char *path, const char *anchor,
		  uint64_t address);
void kallsyms_deinit(struct kallsyms *kallsyms);

/* For struct kernel_names; @context is the struct kallsyms. */
const char *kallsyms_find(void *context, uint64_t address, struct kernel_text *text);
