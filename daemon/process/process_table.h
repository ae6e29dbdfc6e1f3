/*
 * The processes that are profiled, and their mappings through time.
 *
 * The caller applies events and looks up samples in a single order of time, so a sample always
 * sees the mappings that it was taken under.
 *
 * The table only stores processes. A backend decides where their mappings, files and code come
 * from: live_processes.h asks this machine, and replayed_processes.h relies on a recording. Each
 * backend embeds the table as its first member.
 */
#pragma once

#include "daemon/process/process.h"

/*
 * The memory that the mappings of all processes may take. Past this limit, the processes with the
 * most mappings lose them.
 */
#define MAX_MAPPINGS_BYTES (192 << 20)

struct process_table;

struct process_backend {
	void (*apply)(struct process_table *table, const struct process_event *event);
	/* See process_table_find(). */
	struct process *(*find)(struct process_table *table, pid_t pid, pid_t tid, uint64_t time);

	/* Tries to add the mapping around @address, which no event has reported. May be NULL. */
	void (*search_mapping)(struct process_table *table, struct process *process,
			       uint64_t address);
	/*
	 * Loads the file of a mapping that a sample by thread @tid has reached at @address, and
	 * ends with mapping_locate(). Returns false if the file cannot be read now, but may be
	 * later.
	 */
	bool (*resolve_mapping)(struct process_table *table, const struct process *process,
				pid_t tid, struct mapping *mapping, uint64_t address);
	/* Returns process_anonymous(), with the process's JIT map attached if there is one. */
	struct image *(*generated_code)(struct process *process);
	/* Copies from the process's memory, and returns whether all was there. May be NULL. */
	bool (*read_code)(const struct process *process, pid_t tid, uint64_t address, void *bytes,
			  size_t size);

	/* A process with fewer mappings than this keeps them even past MAX_MAPPINGS_BYTES. */
	size_t min_evicted_mappings;
	/* Frees the images that no mapping uses any longer. May be NULL. */
	void (*trim_images)(struct process_table *table);
};

struct process_table {
	const struct process_backend *backend;
	struct process *processes;
	uint64_t added;	      /* how many processes it has ever held */
	uint64_t forgotten;   /* how many have lost their mappings to MAX_MAPPINGS_BYTES */
	size_t next_eviction; /* after an eviction that freed too little, the size for the next */
};

void process_table_apply(struct process_table *table, const struct process_event *event);

/* The process of a sample by thread @tid, or NULL if its mappings at @time are not known. */
struct process *process_table_find(struct process_table *table, pid_t pid, pid_t tid,
				   uint64_t time);

/* Returns NULL if the table has no such process. */
struct process *process_table_lookup(const struct process_table *table, pid_t pid);

/* Adds the process, without mappings, if the table does not have it. */
struct process *process_table_get(struct process_table *table, pid_t pid);

void process_table_clear(struct process_table *table);

/* The remaining functions are for backends. */
void process_table_remove(struct process_table *table, struct process *process);

/* Enforces MAX_MAPPINGS_BYTES. */
void process_table_evict(struct process_table *table);
