#include "daemon/runtimes/hotspot/code_heap.h"

#include <ctype.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/runtimes/hotspot/convention.h"

#define FREE_SEGMENT 0xff
/* Each hop goes back by up to 254 segments. */
#define MAX_HOPS 4096
#define MAX_SEGMENT_SHIFT 16
#define MAX_CACHE_SIZE (UINT64_C(4) << 30)
#define MAX_FRAME_WORDS (1 << 20)

static const struct {
	const char *name;
	enum blob_kind kind;
} kinds[] = {
	{ "nmethod", BLOB_COMPILED },
	{ "native nmethod", BLOB_NATIVE },
	{ "vtable chunks", BLOB_DISPATCH },
	{ "InlineCacheBuffer", BLOB_DISPATCH },
	{ "I2C/C2I adapters", BLOB_ADAPTER },
	{ "MethodHandles adapters", BLOB_ADAPTER },
	{ "DeoptimizationBlob", BLOB_DEOPTIMISER },
	{ "UncommonTrapBlob", BLOB_DEOPTIMISER },
	{ "SafepointBlob", BLOB_INTERRUPT },
	{ "ExceptionBlob", BLOB_INTERRUPT },
};

static bool heaps_read(struct code_layout *layout, struct jvm_memory *memory,
		       const struct vm_structs *structs, unsigned int version)
{
	int32_t length, data, code, map, shift, low, high, limit;
	const struct vm_field fields[] = {
		{ &length, version >= 17 ? "GrowableArrayBase" : "GenericGrowableArray", "_len" },
		{ &data, "GrowableArray<int>", "_data" },
		{ &code, "CodeHeap", "_memory" },
		{ &map, "CodeHeap", "_segmap" },
		{ &shift, "CodeHeap", "_log2_segment_size" },
		{ &low, "VirtualSpace", "_low_boundary" },
		{ &high, "VirtualSpace", "_high" },
		{ &limit, "VirtualSpace", "_high_boundary" },
	};

	if (!vm_fields_find(structs, fields, ARRAY_SIZE(fields)))
		return false;

	uint64_t list = vm_static_pointer(memory, structs, "CodeCache", "_heaps");
	uint64_t objects = jvm_pointer(memory, list + data);

	layout->start = vm_static_pointer(memory, structs, "CodeCache", "_low_bound");
	layout->end = vm_static_pointer(memory, structs, "CodeCache", "_high_bound");
	layout->heap.committed_end = code + high;
	layout->heap_count = jvm_uint(memory, list + length, 4);
	if (layout->heap_count > JVM_MAX_HEAPS || layout->start >= layout->end ||
	    layout->end - layout->start > MAX_CACHE_SIZE)
		return false;
	for (size_t i = 0; i < layout->heap_count; i++) {
		uint64_t object = jvm_pointer(memory, objects + JVM_WORD * i);

		layout->heaps[i] = (struct code_heap){
			.object = object,
			.start = jvm_pointer(memory, object + code + low),
			.end = jvm_pointer(memory, object + code + limit),
			.segment_map = jvm_pointer(memory, object + map + low),
			.segment_shift = jvm_uint(memory, object + shift, 4) % MAX_SEGMENT_SHIFT,
		};
	}
	return !memory->failed;
}

bool code_layout_init(struct code_layout *layout, struct jvm_memory *memory,
		      const struct vm_structs *structs, unsigned int version)
{
	bool has_offsets = version >= 25;
	const char *base = has_offsets ? "nmethod" : "CompiledMethod";
	const struct vm_field fields[] = {
		{ &layout->heap.size, "CodeHeap", NULL },
		{ &layout->block.size, "HeapBlock", NULL },
		{ &layout->block.is_used, "HeapBlock::Header", "_used" },
		{ &layout->blob.name, "CodeBlob", "_name" },
		{ &layout->blob.size, "CodeBlob", "_size" },
		{ &layout->blob.code, "CodeBlob", has_offsets ? "_code_offset" : "_code_begin" },
		{ &layout->blob.frame_size, "CodeBlob", "_frame_size" },
		{ &layout->blob.frame_complete, "CodeBlob", "_frame_complete_offset" },
		{ &layout->nmethod.method, base, "_method" },
		{ &layout->nmethod.compile_id, "nmethod", "_compile_id" },
		{ &layout->nmethod.verified_entry, "nmethod",
		  has_offsets ? "_verified_entry_offset" : "_verified_entry_point" },
		{ &layout->nmethod.osr_entry, "nmethod", "_osr_entry_point" },
		{ &layout->nmethod.stubs, "nmethod", "_stub_offset" },
		{ &layout->nmethod.original_pc, "nmethod", "_orig_pc_offset" },
		{ &layout->nmethod.deopt_handlers[0], base,
		  has_offsets ? "_deopt_handler_offset" : "_deopt_handler_begin" },
		{ &layout->nmethod.deopt_handlers[1], base,
		  has_offsets ? "_deopt_mh_handler_offset" : "_deopt_mh_handler_begin" },
	};

	*layout = (struct code_layout){ .has_offsets = has_offsets };
	return vm_fields_find(structs, fields, ARRAY_SIZE(fields)) &&
	       heaps_read(layout, memory, structs, version);
}

/* The map has a byte for each segment of a heap, which leads towards the start of its block. */
uint64_t code_heap_find(struct jvm_memory *memory, const struct code_layout *layout,
			uint64_t address)
{
	const struct code_heap *heap = layout->heaps, *end = heap + layout->heap_count;

	while (heap < end && (address < heap->start || address >= heap->end))
		heap++;
	if (heap == end)
		return 0;

	uint64_t segment = (address - heap->start) >> heap->segment_shift;

	for (int i = 0; i < MAX_HOPS; i++) {
		uint64_t hop = jvm_uint(memory, heap->segment_map + segment, 1);

		if (memory->failed || hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return heap->start + (segment << heap->segment_shift) + layout->block.size;
		segment -= hop;
	}
	return 0;
}

static uint64_t place_read(struct jvm_memory *memory, const struct code_layout *layout,
			   uint64_t blob, int32_t field)
{
	return layout->has_offsets ? blob + jvm_uint(memory, blob + field, 4)
				   : jvm_pointer(memory, blob + field);
}

static void nmethod_read(struct jvm_memory *memory, const struct code_layout *layout,
			 struct jvm_blob *blob)
{
	uint64_t start = blob->start, verified_entry = start + layout->nmethod.verified_entry;

	blob->id = jvm_uint(memory, start + layout->nmethod.compile_id, 4);
	blob->method = jvm_pointer(memory, start + layout->nmethod.method);
	blob->verified_entry = layout->has_offsets
				       ? blob->code + jvm_uint(memory, verified_entry, 2)
				       : jvm_pointer(memory, verified_entry);
	blob->osr_entry = jvm_pointer(memory, start + layout->nmethod.osr_entry);
	/* A native method's wrapper has none of the following. */
	if (blob->kind == BLOB_NATIVE) {
		blob->stubs = blob->end;
		return;
	}
	blob->stubs = start + jvm_uint(memory, start + layout->nmethod.stubs, 4);
	blob->original_pc_offset = jvm_uint(memory, start + layout->nmethod.original_pc, 4);
	for (size_t i = 0; i < ARRAY_SIZE(blob->deopt_handlers); i++)
		blob->deopt_handlers[i] =
			place_read(memory, layout, start, layout->nmethod.deopt_handlers[i]);
}

static bool is_plain_text(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (!isascii(*c) || !isprint(*c))
			return false;
	}
	return *text;
}

bool jvm_blob_read(struct jvm_memory *memory, const struct code_layout *layout, uint64_t start,
		   struct jvm_blob *blob)
{
	if (!jvm_uint(memory, start - layout->block.size + layout->block.is_used, 1))
		return false;

	uint64_t name = jvm_pointer(memory, start + layout->blob.name);
	uint64_t words = jvm_uint(memory, start + layout->blob.frame_size, 4);
	uint64_t complete = start + layout->blob.frame_complete;

	*blob = (struct jvm_blob){
		.start = start,
		.end = start + jvm_uint(memory, start + layout->blob.size, 4),
		.code = place_read(memory, layout, start, layout->blob.code),
		.id = name,
		.frame_size = words <= MAX_FRAME_WORDS ? words * JVM_WORD : 0,
		.frame_complete = layout->has_offsets ? (int16_t)jvm_uint(memory, complete, 2)
						      : (int32_t)jvm_uint(memory, complete, 4),
	};
	if (!jvm_text(memory, name, blob->name, sizeof(blob->name)) || !is_plain_text(blob->name) ||
	    blob->code < start || blob->code >= blob->end || blob->end > layout->end ||
	    blob->end - start > INT32_MAX)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!strcmp(blob->name, kinds[i].name))
			blob->kind = kinds[i].kind;
	}
	if (blob->kind != BLOB_COMPILED && blob->kind != BLOB_NATIVE)
		return true;
	nmethod_read(memory, layout, blob);
	/* An nmethod that waits to be freed has no method. */
	return blob->method && !memory->failed;
}
