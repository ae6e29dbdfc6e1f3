/*
 * A process in a ptrace stop, as the unwinder needs to see it. For test tools: any failure ends the
 * program with status 2.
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
	/* A region's owner is its struct image, or NULL for an emulated program's generated code.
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

/* The bytes from @start to @top, in a block of that very size. Free its `data`. */
struct span target_copy_stack(pid_t tid, uint64_t start, uint64_t top);

/* The code from @address on. Of generated code it has a few bytes, until the next call. */
struct span target_code(struct target *target, uint64_t address);

/* Fills in what @input says of the process, and appends the walk to @frames. */
enum unwind_status target_unwind(struct target *target, struct unwind_input *input,
				 address_list *frames);

/* "FILE+0xADDRESS FUNCTION", to be freed. */
char *target_describe(struct target *target, uint64_t address);
