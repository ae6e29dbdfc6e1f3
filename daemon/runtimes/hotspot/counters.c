/* The format of the performance data is in OpenJDK's runtime/perfMemory.hpp. */
#include "daemon/runtimes/hotspot/counters.h"

#include "daemon/base/text.h"

#define MAX_ENTRIES 4096
#define MIN_ROOMY_CACHE_SIZE (32 << 20)
/* The tables do not list these fields of a CodeHeap, which lie this far before its end. */
#define FREE_SEGMENTS_FROM_END 56
#define NMETHOD_COUNT_FROM_END 16

struct prologue {
	uint32_t magic, version, used, overflow;
	uint64_t modified;
	uint32_t first_entry, entry_count;
};

struct entry {
	uint32_t size, name_offset, length, type, data_offset;
};

bool counter_places_init(struct counter_places *places, struct jvm_memory *memory,
			 const struct vm_structs *structs)
{
	int32_t collections = vm_field_offset(structs, "CollectedHeap", "_total_collections");
	uint64_t heap = vm_static_pointer(memory, structs, "Universe", "_collectedHeap");

	*places = (struct counter_places){
		.performance_data = vm_static_pointer(memory, structs, "PerfMemory", "_prologue"),
		.all_collections = heap + collections,
	};
	return collections >= 0 && heap && !memory->failed;
}

/* Collector 0 collects only the young generation, and unloads nothing. */
static uint64_t *place_of(struct counter_places *places, const char *name)
{
	const char *collector = text_after(name, "sun.gc.collector.");

	if (collector && *collector > '0' && *collector <= '0' + MAX_CYCLE_COUNTERS &&
	    !strcmp(collector + 1, ".invocations"))
		return &places->cycles[*collector - '1'];
	if (!strcmp(name, "java.cls.unloadedClasses"))
		return &places->unloads;
	if (!strcmp(name, "java.cls.sharedUnloadedClasses"))
		return &places->shared_unloads;
	if (!strcmp(name, "sun.ci.totalCompiles"))
		return &places->compilations;
	return !strcmp(name, "sun.rt.createVmBeginTime") ? &places->start_time : NULL;
}

/* An entry is counted before it is filled in, so one without a size is tried again later. */
static void places_update(struct jvm_memory *memory, struct counter_places *places)
{
	struct prologue prologue;
	struct entry entry;
	char name[48];

	if (!places->performance_data ||
	    !jvm_read(memory, places->performance_data, &prologue, sizeof(prologue)))
		return;
	while (places->entries_seen < prologue.entry_count && places->entries_seen < MAX_ENTRIES) {
		uint64_t at = places->performance_data + prologue.first_entry + places->next_entry;

		if (!jvm_read(memory, at, &entry, sizeof(entry)) || !entry.size ||
		    !entry.data_offset ||
		    !jvm_text(memory, at + entry.name_offset, name, sizeof(name)))
			return;

		uint64_t *place = place_of(places, name);

		if (place)
			*place = at + entry.data_offset;
		places->entries_seen++;
		places->next_entry += entry.size;
	}
}

static uint64_t counter_read(struct jvm_memory *memory, uint64_t place)
{
	return place ? jvm_pointer(memory, place) : 0;
}

/*
 * The nmethods that have been freed are those that were compiled and are not there any more. If
 * compilations are not counted, the free space tells as many frees as compilations from none.
 */
static void code_counters_read(struct jvm_memory *memory, const struct counter_places *places,
			       const struct code_layout *code, struct jvm_counters *counters)
{
	counters->frees = counter_read(memory, places->compilations);
	counters->is_cache_tight = code->end - code->start < MIN_ROOMY_CACHE_SIZE;
	for (const struct code_heap *heap = code->heaps; heap < code->heaps + code->heap_count;
	     heap++) {
		uint64_t end = heap->object + code->heap.size;
		uint64_t committed_end =
			jvm_pointer(memory, heap->object + code->heap.committed_end);
		uint64_t nmethods = jvm_uint(memory, end - NMETHOD_COUNT_FROM_END, 4);

		counters->frees -= nmethods;
		if (!places->compilations)
			counters->frees += jvm_pointer(memory, end - FREE_SEGMENTS_FROM_END) << 32;
		counters->is_cache_tight |=
			nmethods && heap->end - committed_end < (heap->end - heap->start) / 5;
		/* After an exec, these addresses hold something else. */
		memory->failed |= committed_end < heap->start || committed_end > heap->end;
	}
}

bool jvm_counters_read(struct jvm_memory *memory, struct counter_places *places,
		       const struct code_layout *code, struct jvm_counters *counters)
{
	bool has_cycles = false;

	places_update(memory, places);
	*counters = (struct jvm_counters){ 0 };
	for (size_t i = 0; i < MAX_CYCLE_COUNTERS; i++) {
		has_cycles |= places->cycles[i];
		counters->cycles += counter_read(memory, places->cycles[i]);
	}
	if (!has_cycles)
		counters->cycles = jvm_uint(memory, places->all_collections, 4);
	counters->unloads = places->unloads ? counter_read(memory, places->unloads) +
						      counter_read(memory, places->shared_unloads)
					    : counters->cycles;
	code_counters_read(memory, places, code, counters);
	counters->start_time = counter_read(memory, places->start_time);
	return !memory->failed;
}
