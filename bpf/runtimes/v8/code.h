/*
 * Finds and describes the compiled code at an address.
 *
 * A function's own pointer to its code will not do, since a frame keeps running code that has been
 * replaced, and on-stack replacement never sets that pointer. But instructions follow a header in
 * V8's heap, so the first header before the address is that of its code.
 */
#pragma once

#include "bpf/runtimes/v8/function.h"

#define V8_PAGE_SIZE (256ul << 10)
#define V8_PAGE_SIZE_UNIT 4096
#define V8_CODE_ALIGNMENT 32
#define V8_WINDOW_SIZE 2048
#define V8_MAX_CODE_RANGE (1ul << 30)
#define V8_CODE_CACHE_BITS 15
#define V8_CODE_CACHE_GRAIN 128ul

/* objects/code.h, code-kind.h and deoptimization-data.h */
#define V8_CODE_HEADER_SIZE 64
#define V8_CODE_KIND_MASK 15
#define V8_REGEXP_KIND 3
#define V8_STREAM_RELOCATIONS 16
#define V8_DEOPT_INLINED_COUNT (V8_ARRAY_ITEMS + 8)
#define V8_DEOPT_ENTRY_SIZE 24
#define V8_DEOPT_ENTRY_PC 16
#define V8_DEOPT_EXIT_SIZE 4
#define V8_WRAPPER_SHARED 8
#define V8_WEAK_TAG 2ul

#define V8_X86_ENDBR64 0xfa1e0ff3
#define V8_ARM64_BTI 0xd503241f
#define V8_ARM64_BTI_MASK 0xffffff3f

#define V8_MAX_BASELINE_TABLE_SIZE (MAX_CODE_TABLE_SIZE / 3)
#define V8_MAX_INLINED_CALLS_SIZE 3072
#define V8_MAX_SAFEPOINTS_SIZE 8192

enum v8_search_result {
	V8_CODE_NONE, /* the address is not in a page of V8's code */
	V8_CODE_LOST,
	V8_CODE_PENDING,
	V8_CODE_FOUND,
};

/*
 * Where the instructions around an address started last time: an offset in their page, below the
 * upper bits of their stamp. The header there proves nothing, since V8 splits free space, and may
 * put new code into the later part of dead code (ComputeLimit() in heap/main-allocator.cc).
 */
CACHE(v8_code_starts, uint64_t, V8_CODE_CACHE_BITS, v8_code_start_of)

/* Hashes the address and the bytes of the instructions around walk->v8.pc. Returns 0 if none. */
static __always_inline uint64_t v8_instructions_stamp(struct frame_walk *walk)
{
	uint64_t address = walk->v8.pc & -V8_CODE_CACHE_GRAIN, stamp = walk->v8.salt ^ address;

	if (!walk_read(WALK_OFFSET(header), V8_CODE_CACHE_GRAIN, address))
		return 0;
#pragma unroll
	for (uint64_t at = 0; at < V8_CODE_CACHE_GRAIN; at += sizeof(uint64_t))
		stamp = hash_add(stamp, FIELD(uint64_t, walk->header, at));
	return stamp & -V8_PAGE_SIZE;
}

/* Reads the code that starts at @start, if there is any, and if it holds walk->v8.pc. */
static __always_inline bool v8_code_read(struct frame_walk *walk, uint64_t start)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	struct v8_walk *v8 = &walk->v8;

	if (!walk_read(WALK_OFFSET(header), layout->stream_code ? 16 : V8_CODE_HEADER_SIZE,
		       start - layout->stream_size))
		return false;

	uint64_t map = FIELD(uint64_t, walk->header, 0);

	if (!map || (map != v8->stream_map && v8_type_by_map(walk, map) != layout->stream_type))
		return false;
	v8->stream_map = map;
	if (layout->stream_code &&
	    !walk_read(WALK_OFFSET(header), V8_CODE_HEADER_SIZE,
		       FIELD(uint64_t, walk->header, layout->stream_code) - V8_OBJECT_TAG))
		return false;
	v8->code_start = start;
	v8->code_data = FIELD(uint64_t, walk->header, layout->code_data);
	v8->code_positions = FIELD(uint64_t, walk->header, layout->code_positions);
	v8->code_size = FIELD(uint32_t, walk->header, layout->code_size);
	v8->code_metadata_size =
		FIELD(uint32_t, walk->header, layout->code_size + sizeof(uint32_t));
	v8->code_kind = FIELD(uint32_t, walk->header, layout->code_flags) & V8_CODE_KIND_MASK;
	return v8->pc - start < v8->code_size;
}

/*
 * Moves walk->v8.search_next down to the next word in the window that could be the map of a header,
 * or the new address of moved code. Returns false if there is none.
 */
__noinline int v8_window_search(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;
#pragma nounroll
	for (int i = 0; i < V8_WINDOW_SIZE / V8_CODE_ALIGNMENT; i++) {
		uint64_t next = *(volatile uint64_t *)&walk->v8.search_next;
		uint64_t offset = next & (V8_WINDOW_SIZE - sizeof(uint64_t));

		if (next < walk->v8.window)
			break;
		barrier_var(offset);

		uint64_t word = *(const uint64_t *)(walk->described + offset);

		if (v8_is_object(word) ||
		    (word && word - next + V8_MAX_CODE_RANGE < 2 * V8_MAX_CODE_RANGE))
			return true;
		walk->v8.search_next = next - V8_CODE_ALIGNMENT;
	}
	return false;
}

/* A pointer below 4 GiB can pass for a page's flags, and a search in vain takes all the steps. */
static __always_inline bool v8_page_has_size(struct frame_walk *walk, uint64_t page)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	uint64_t metadata =
		layout->page_metadata ? walk_word(walk, page + layout->page_metadata) : page;
	uint64_t size = walk_word(walk, metadata + layout->page_size);

	return size && size < V8_MAX_CODE_RANGE && !(size % V8_PAGE_SIZE_UNIT);
}

static __always_inline bool v8_is_code_page(struct frame_walk *walk, uint64_t page)
{
	if (!page || page == walk->v8.plain_page)
		return false;
	if (page == walk->v8.code_page)
		return true;

	uint64_t flags = walk_word(walk, page + walk->recipe.v8.page_flags);

	if (!(flags >> 32) && flags >> (walk->recipe.v8.page_executable_bit & 31) & 1 &&
	    v8_page_has_size(walk, page)) {
		walk->v8.code_page = page;
		return true;
	}
	walk->v8.plain_page = page;
	return false;
}

/* Looks for the code at walk->v8.pc. While the result is V8_CODE_PENDING, call it again. */
__noinline int v8_code_find(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);
	uint64_t *cached =
		walk ? v8_code_start_of(walk->v8.salt ^ walk->v8.pc / V8_CODE_CACHE_GRAIN) : NULL;

	if (!cached)
		return V8_CODE_NONE;

	struct v8_walk *v8 = &walk->v8;
	uint64_t page = v8->pc & -V8_PAGE_SIZE, start = 0;

	if (!v8->search_next) {
		uint64_t entry = *cached;

		if (!v8_is_code_page(walk, page))
			return V8_CODE_NONE;
		v8->code_stamp = v8_instructions_stamp(walk);
		if ((entry & -V8_PAGE_SIZE) == v8->code_stamp)
			start = page + entry % V8_PAGE_SIZE;
	} else {
		if (v8->search_next < v8->window) {
			v8->window = v8->search_next & -(uint64_t)V8_WINDOW_SIZE;
			if (v8->window < page ||
			    !walk_read(WALK_OFFSET(described), V8_WINDOW_SIZE, v8->window)) {
				v8->search_next = 0;
				return V8_CODE_LOST;
			}
		}
		if (!v8_window_search())
			return V8_CODE_PENDING;
		start = v8->search_next + walk->recipe.v8.stream_size;
	}
	if (start >= page && start <= v8->pc && v8_code_read(walk, start)) {
		v8->search_next = 0;
		*cached = v8->code_stamp | (start - page);
		return V8_CODE_FOUND;
	}
	if (v8->search_next) {
		v8->search_next -= V8_CODE_ALIGNMENT;
		return V8_CODE_PENDING;
	}
	v8->search_next = (v8->pc & -(uint64_t)V8_CODE_ALIGNMENT) - walk->recipe.v8.stream_size;
	v8->window = ~0ul;
	return V8_CODE_PENDING;
}

static __always_inline bool v8_code_is_baseline(const struct frame_walk *walk)
{
	return walk->v8.code_kind == walk->recipe.v8.baseline_kind;
}

static __always_inline bool v8_code_is_optimized(const struct frame_walk *walk)
{
	return walk->v8.code_kind > walk->recipe.v8.baseline_kind;
}

static __always_inline bool v8_code_is_maglev(const struct frame_walk *walk)
{
	return walk->v8.code_kind == walk->recipe.v8.baseline_kind + 1u;
}

static __always_inline uint64_t v8_deopt_offset(const struct frame_walk *walk)
{
	return V8_ARRAY_ITEMS + walk->recipe.v8.deopt_literals * sizeof(uint64_t);
}

/* Code that can never be deoptimised has an empty array. */
static __always_inline bool v8_deopt_read(struct frame_walk *walk)
{
	uint64_t offset = v8_deopt_offset(walk);

	if (!walk_read(WALK_OFFSET(header), offset + sizeof(walk->v8.deopt),
		       walk->v8.code_data - V8_OBJECT_TAG))
		return false;
	walk->v8.deopt = FIELD(struct v8_deopt_data, walk->header, offset);
	return FIELD(uint64_t, walk->header, V8_ARRAY_LENGTH) != 0;
}

/* The SharedFunctionInfo of optimised code. */
static __always_inline uint64_t v8_deopt_shared(struct frame_walk *walk)
{
	return walk->recipe.v8.deopt_wraps_shared
		       ? v8_field(walk, walk->v8.deopt.shared, V8_WRAPPER_SHARED)
		       : walk->v8.deopt.shared;
}

/*
 * When code is deoptimised, each return address into it is replaced by that of an exit. TurboFan's
 * data has the original one. Returns the offset within that call, or -1. User space does this for
 * Maglev.
 */
static __always_inline int32_t v8_exit_position(struct frame_walk *walk, uint64_t return_offset)
{
	const struct v8_deopt_data *deopt = &walk->v8.deopt;
	uint64_t start = deopt->exit_start >> V8_SMI_SHIFT;
	uint64_t eager = deopt->eager_count >> V8_SMI_SHIFT,
		 lazy = deopt->lazy_count >> V8_SMI_SHIFT;
	uint64_t lazy_start = start + eager * V8_DEOPT_EXIT_SIZE;

	if (v8_code_is_maglev(walk))
		return (int32_t)return_offset - 1;

	/* An exit takes twice the room where branch targets are marked. */
	uint32_t first = walk_word(walk, walk->v8.code_start + return_offset);
	bool is_wide = first == V8_X86_ENDBR64 || (first & V8_ARM64_BTI_MASK) == V8_ARM64_BTI;
	uint64_t index = (return_offset - lazy_start) / V8_DEOPT_EXIT_SIZE >> is_wide;

	if (return_offset < lazy_start || index >= lazy)
		return -1;

	uint64_t original =
		v8_field(walk, walk->v8.code_data,
			 v8_deopt_offset(walk) + sizeof(*deopt) +
				 (eager + index) * V8_DEOPT_ENTRY_SIZE + V8_DEOPT_ENTRY_PC) >>
		V8_SMI_SHIFT;

	return original && original < start ? (int32_t)original - 1 : -1;
}

/* Returns the key of the code that was found, and has it described. @stamp tells it from others. */
static __always_inline uint64_t v8_code_want(struct frame_walk *walk, uint64_t stamp)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t key = hash_add(hash_add(v8->salt, v8->code_start), v8->code_size);

	key = hash_add(key, stamp);
	if (!code_was_sent(key)) {
		v8->wanted_code = key;
		v8->code_owner = 0;
		v8->inlined_done = 0;
	}
	return key;
}

/* The function that was read last is that of the code. */
__noinline int v8_baseline_send(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	const struct v8_layout *layout = &walk->recipe.v8;
	struct v8_walk *v8 = &walk->v8;
	struct v8_fields *fields = v8_description_begin(walk, V8_BASELINE, 0);
	uint64_t key = v8->wanted_code;

	if (!fields)
		return v8_description_fail(walk);
	fields->owner = v8->function_key;
	fields->address = v8->code_start;
	fields->size = fields->exits = v8->code_size;
	v8_bytes_add(walk, 1, v8->code_positions, V8_ARRAY_ITEMS, V8_MAX_BASELINE_TABLE_SIZE);
	v8_bytes_add(walk, 2, v8_bytecode_of(walk, v8->code_data), layout->bytecode_data,
		     MAX_CODE_TABLE_SIZE - V8_MAX_BASELINE_TABLE_SIZE);
	v8->wanted_code = 0;
	return description_send(key) || v8_description_fail(walk);
}

/* Reads the next of the functions in optimised code. The first literals are the inlined ones. */
static __always_inline bool v8_next_function_read(struct frame_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;
	uint64_t index = v8->inlined_done;
	uint64_t shared = v8->code_owner ? v8_field(walk, v8->deopt.literals,
						    V8_ARRAY_ITEMS + index * sizeof(uint64_t)) &
						   ~V8_WEAK_TAG
					 : v8_deopt_shared(walk);

	if (!v8_function_read(shared))
		return false;
	v8_function_want(v8);
	if (v8->code_owner) {
		walk->inlined_keys[v8->inlined_done++ % V8_MAX_INLINED_FUNCTIONS] =
			v8->function_key;
		return true;
	}
	v8->code_owner = v8->function_key;
	v8->inlined_count =
		min(v8_field(walk, v8->code_data, V8_DEOPT_INLINED_COUNT) >> V8_SMI_SHIFT,
		    V8_MAX_INLINED_FUNCTIONS);
	return true;
}

/* The safepoints come first in the data that follows the instructions. */
static __always_inline void v8_maglev_tables_add(struct frame_walk *walk)
{
	const struct v8_walk *v8 = &walk->v8;
	uint64_t stream = v8->code_start - walk->recipe.v8.stream_size;

	v8_bytes_add(walk, 3, walk_word(walk, stream + V8_STREAM_RELOCATIONS), V8_ARRAY_ITEMS,
		     MAX_CODE_TABLE_SIZE - V8_MAX_SAFEPOINTS_SIZE);
	part_set(walk, v8->code_metadata_size, 1, V8_MAX_SAFEPOINTS_SIZE);
	description_part_add(4, v8->code_start + v8->code_size);
}

/* Takes one step for each function, which may have to be described first, and then a last one. */
__noinline int v8_optimized_send(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;

	if (!v8->code_owner || v8->inlined_done < v8->inlined_count)
		return v8_next_function_read(walk) || v8_description_fail(walk);

	struct v8_fields *fields =
		v8_description_begin(walk, v8_code_is_maglev(walk) ? V8_MAGLEV : V8_TURBOFAN, 0);
	uint64_t key = v8->wanted_code, size = v8->inlined_count * sizeof(uint64_t);

	barrier_var(size);
	if (!fields || size > sizeof(walk->inlined_keys))
		return v8_description_fail(walk);
	fields->owner = v8->code_owner;
	fields->address = v8->code_start;
	fields->size = v8->code_size;
	fields->exits = v8->deopt.exit_start >> V8_SMI_SHIFT;
	bpf_probe_read_kernel(fields + 1, size, walk->inlined_keys);
	walk->description.parts[1] = (struct code_part){ .size = size, .width = 1 };
	walk->described_size += size;
	v8_bytes_add(walk, 2, v8->deopt.inlining_positions, V8_ARRAY_ITEMS,
		     V8_MAX_INLINED_CALLS_SIZE);
	if (v8_code_is_maglev(walk))
		v8_maglev_tables_add(walk);
	else
		v8_bytes_add(walk, 3, v8->code_positions, V8_ARRAY_ITEMS,
			     MAX_CODE_TABLE_SIZE - V8_MAX_INLINED_CALLS_SIZE);
	v8->wanted_code = 0;
	return description_send(key) || v8_description_fail(walk);
}
