/*
 * Presents a process in a ptrace stop to the unwinder. Any failure ends the program with status 2.
 */
#pragma once

#include <sys/types.h>

#include "daemon/base/memory.h"
#include "daemon/process/live_processes.h"
#include "daemon/process/view.h"

/* Run-time addresses, leaf first. */
typedef ARRAY(uint64_t) address_list;

struct target {
	pid_t pid;
	uint64_t origin; /* the stack pointer that the process started with */
	uint64_t base;	 /* where an emulator keeps its program's address 0 */
	struct unwinder *unwinder;
	/*
	 * A region's owner is its struct image, or NULL for an emulated program's generated
	 * code.
	 */
	bool (*find_region)(void *regions, uint64_t address, struct code_region *region);
	bool (*is_code)(void *regions, uint64_t address);
	void *regions;
	uint16_t streaming_granules; /* as in struct unwind_input */
	struct live_processes processes;
	struct process_view view;
};

void target_init(struct target *target, pid_t pid);
void target_deinit(struct target *target);

/* Reads the mappings again. */
void target_refresh(struct target *target);

/* The executable's entry point. */
uint64_t target_entry(pid_t pid);

/* Where the mapping that holds @address ends. */
uint64_t target_mapping_end(const struct target *target, uint64_t address);

void target_read(pid_t tid, uint64_t address, void *bytes, size_t size);

/*
 * Copies the bytes from @start to @top into a block of exactly that size. The caller frees `data`.
 */
struct span target_copy_stack(pid_t tid, uint64_t start, uint64_t top);

/*
 * Returns the code from @address onwards. For generated code it returns only a few bytes, which are
 * valid until the next call.
 */
struct span target_code(struct target *target, uint64_t address);

/* Fills in the fields of @input that describe the process, and appends the walk to @frames. */
enum unwind_status target_unwind(struct target *target, struct unwind_input *input,
				 address_list *frames);

/* Returns "FILE+0xADDRESS FUNCTION". The caller frees it. */
char *target_describe(struct target *target, uint64_t address);
