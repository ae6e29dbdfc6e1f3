/*
 * Reads the counters that show whether a JVM may have freed code or classes. lifetime.h draws the
 * conclusions. Most are in the JVM's performance data, the area that jstat reads. With
 * -XX:-UsePerfData, coarser counters stand in.
 */
#pragma once

#include "daemon/runtimes/hotspot/code_heap.h"

#define MAX_CYCLE_COUNTERS 4

/* Where the counters are. An address is 0 until the JVM has made that counter. */
struct counter_places {
	uint64_t performance_data, all_collections;
	uint32_t entries_seen, next_entry;
	uint64_t start_time, compilations, unloads, shared_unloads, cycles[MAX_CYCLE_COUNTERS];
};

struct jvm_counters {
	uint64_t start_time; /* tells it from another JVM with the same pid; 0 while it starts */
	uint64_t cycles;  /* changes when a collection that can unload starts; 0 before the first */
	uint64_t unloads; /* changes when a class is unloaded */
	uint64_t frees;	  /* changes when an nmethod is freed, and at some other times */
	bool is_cache_tight; /* the code cache is small, or most of it is in use */
};

bool counter_places_init(struct counter_places *places, struct jvm_memory *memory,
			 const struct vm_structs *structs);

/* Also adds the counters that have been made since the last call to @places. */
bool jvm_counters_read(struct jvm_memory *memory, struct counter_places *places,
		       const struct code_layout *code, struct jvm_counters *counters);
