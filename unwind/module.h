/*
 * A module is one ELF file as the unwinder sees it. Every address here is a link-time address, so
 * all processes that map the file share it.
 *
 * The owner fills in the fields and keeps the bytes alive until module_deinit(). The bytes are
 * untrusted, and may even change while we read them.
 */
#pragma once

#include <pthread.h>

#include "unwind/tables/dwarf/table.h"
#include "unwind/tables/go/table.h"

#define MODULE_MAX_SEGMENTS 16

struct function_range {
	uint64_t start; /* with the architecture's mode bits */
	uint64_t end;
	bool has_size; /* otherwise `end` is only where the next function starts */
};

struct module {
	const struct arch *arch;
	uint32_t id; /* keys the caches: not zero, below 2^31, never given to another module */
	uint64_t entry;
	struct span segments[MODULE_MAX_SEGMENTS]; /* the file's part of each PT_LOAD */
	size_t segment_count;
	uint64_t text_base, data_base; /* for DW_EH_PE_textrel and DW_EH_PE_datarel */
	struct cfi_table eh_frame, debug_frame;
	struct span arm_exidx;
	struct go_table go;
	pthread_mutex_t lock; /* around what is done on first use; starts as zeros */

	/*
	 * Optional. Supplies .debug_frame, which may have to be found and inflated first. Called at
	 * most once, under the lock, for the first address that .eh_frame does not cover.
	 */
	struct span (*load_debug_frame)(struct module *module);
	/* Optional. The function around @address, by its symbol; asked only where no table helps.
	 */
	bool (*find_function)(struct module *module, uint64_t address,
			      struct function_range *function);
};

void module_deinit(struct module *module);

/* The loaded segment that holds @address; empty if there is none. */
struct span module_segment(const struct module *module, uint64_t address);

/* The FDE that covers @address, from the best table that has one. */
enum unwind_status module_find_fde(struct module *module, uint64_t address, struct fde *fde);

/* Where the unwind tables say that the function around @address starts. */
bool module_function_start(struct module *module, uint64_t address, uint64_t *start);
