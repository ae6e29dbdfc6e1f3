/*
 * The mappings of one running process: reads them from /proc, adds those that events report, and
 * opens their files. live_processes.c decides when each of these happens.
 */
#pragma once

#include "daemon/process/image_store.h"
#include "daemon/process/process.h"

/*
 * A process can provoke some reads of /proc again and again. Each such read is followed by a pause
 * that is this many times as long as the read was.
 */
#define PROC_READ_PAUSE_FACTOR 10

/* Replaces all of the process's mappings by those in /proc. */
void live_mappings_read(struct image_store *images, struct process *process);

/*
 * Adds the one mapping that /proc now shows around @address, and returns whether there was one. It
 * limits its own rate, so the caller may ask for every sample.
 */
bool live_mappings_search(struct image_store *images, struct process *process, uint64_t address);

/* @event is a PROCESS_MAP. */
void live_mappings_add(struct image_store *images, struct process *process,
		       const struct process_event *event);

/* See resolve_mapping in struct process_backend. */
bool live_mapping_resolve(struct image_store *images, const struct process *process, pid_t tid,
			  struct mapping *mapping, uint64_t address);

/*
 * Releases the mapping's file unless a sample has reached it since the last call. This is a visitor
 * for address_space_visit(), whose context is the struct image_store.
 */
void live_mapping_unpin(struct mapping *mapping, void *context);

/* Returns process_anonymous(), after it has opened or polled the process's JIT map. */
struct image *live_generated_code(struct process *process);
