/* The kernel's functions, from a file in the format of /proc/kallsyms or System.map. */
#pragma once

#include <stdbool.h>

#include "daemon/base/intern.h"
#include "daemon/binary/kernel_text.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* Starts as zeros. */
struct kallsyms {
	ARRAY(struct kernel_symbol) symbols; /* by address */
	struct intern names;
	/* The kernel proper. Reading sets its bounds, if the file has them, and leaves the rest. */
	struct kernel_text text;
	struct intern module_names;
	ARRAY(struct kernel_text) modules; /* for each of those names */
};

/*
 * If symbol @anchor was at @address when the samples were taken, the kernel proper is moved to
 * match: it lies elsewhere after each boot. @anchor may be NULL.
 */
int kallsyms_read(struct kallsyms *kallsyms, const char *path, const char *anchor,
		  uint64_t address);
void kallsyms_deinit(struct kallsyms *kallsyms);

/* For struct symbolize_options; @context is the struct kallsyms. */
const char *kallsyms_name(void *context, uint64_t address);
void kallsyms_text(void *context, uint64_t address, struct kernel_text *text);

bool running_kernel_has_build_id(const uint8_t *build_id, size_t size);
