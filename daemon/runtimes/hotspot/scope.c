/* The structures are in OpenJDK's code/ folder: nmethod.hpp, pcDesc.hpp and scopeDesc.cpp. */
#include "daemon/runtimes/hotspot/scope.h"

#include <sys/param.h>

#include "daemon/base/memory.h"
#include "daemon/runtimes/hotspot/stream.h"

#define WORD 8
/*
 * A scope has its caller's offset, the index of its method and its bci plus one. The offsets of its
 * locals, operands and monitors follow, which are recorded only at a safepoint.
 */
#define SCOPE_HEAD_SIZE (6 * JAVA_STREAM_MAX_LENGTH)

/* This is the same in all versions. */
struct pc_desc {
	int32_t pc_offset;
	uint32_t scope; /* an offset into the scopes; 0 for none */
	uint32_t objects, flags;
};

struct table {
	uint64_t start, end;
};

struct tables {
	struct table pcs, scopes, metadata;
};

bool scope_layout_init(struct scope_layout *layout, const struct vm_structs *structs,
		       unsigned int version)
{
	const struct vm_field within[] = {
		{ &layout->method, "CompiledMethod", "_method" },
		{ &layout->pcs_offset, "nmethod", "_scopes_pcs_offset" },
		{ &layout->within.metadata_offset, "nmethod", "_metadata_offset" },
		{ &layout->within.scopes, "CompiledMethod", "_scopes_data_begin" },
		{ &layout->within.dependencies_offset, "nmethod", "_dependencies_offset" },
	};
	const struct vm_field separate[] = {
		{ &layout->method, "nmethod", "_method" },
		{ &layout->pcs_offset, "nmethod", "_scopes_pcs_offset" },
		{ &layout->separate.immutable, "nmethod", "_immutable_data" },
		{ &layout->separate.immutable_size, "nmethod", "_immutable_data_size" },
		{ &layout->separate.scopes_offset, "nmethod", "_scopes_data_offset" },
		{ &layout->separate.mutable, "CodeBlob", "_mutable_data" },
		{ &layout->separate.mutable_size, "CodeBlob", "_mutable_data_size" },
		{ &layout->separate.relocations_size, "CodeBlob", "_relocation_size" },
	};

	*layout = (struct scope_layout){ .version = version, .is_separate = version >= 25 };
	return vm_type_size(structs, "PcDesc") == sizeof(struct pc_desc) &&
	       (layout->is_separate ? vm_fields_find(structs, separate, ARRAY_SIZE(separate))
				    : vm_fields_find(structs, within, ARRAY_SIZE(within)));
}

/* Each table ends where the next one starts. */
static struct tables tables_read(struct jvm_memory *memory, const struct scope_layout *layout,
				 uint64_t nmethod)
{
#define POINTER(field) jvm_pointer(memory, nmethod + layout->field)
#define NUMBER(field) jvm_uint(memory, nmethod + layout->field, 4)
	if (layout->is_separate) {
		uint64_t immutable = POINTER(separate.immutable);
		uint64_t mutable = POINTER(separate.mutable);
		uint64_t scopes = immutable + NUMBER(separate.scopes_offset);

		return (struct tables){
			.pcs = { immutable + NUMBER(pcs_offset), scopes },
			.scopes = { scopes, immutable + NUMBER(separate.immutable_size) },
			.metadata = { mutable + NUMBER(separate.relocations_size),
				      mutable + NUMBER(separate.mutable_size) },
		};
	}

	uint64_t scopes = POINTER(within.scopes), pcs = nmethod + NUMBER(pcs_offset);

	return (struct tables){
		.metadata = { nmethod + NUMBER(within.metadata_offset), scopes },
		.scopes = { scopes, pcs },
		.pcs = { pcs, nmethod + NUMBER(within.dependencies_offset) },
	};
#undef POINTER
#undef NUMBER
}

static bool table_is_valid(struct table table)
{
	return table.start <= table.end && table.end - table.start <= INT32_MAX;
}

static struct pc_desc pc_desc_at(struct jvm_memory *memory, struct table pcs, size_t index)
{
	struct pc_desc desc;

	if (!jvm_read(memory, pcs.start + index * sizeof(desc), &desc, sizeof(desc)))
		return (struct pc_desc){ 0 };
	return desc;
}

/* Sets the range of @scopes, and returns the offset of its innermost scope. */
static uint32_t scope_find(struct jvm_memory *memory, struct table pcs, int32_t pc_offset,
			   struct java_scopes *scopes)
{
	size_t count = (pcs.end - pcs.start) / sizeof(struct pc_desc);
	size_t index =
		first_index_where(i, count, pc_desc_at(memory, pcs, i).pc_offset >= pc_offset);
	struct pc_desc desc = index < count ? pc_desc_at(memory, pcs, index)
					    : (struct pc_desc){ .pc_offset = INT32_MAX };

	scopes->after = index ? pc_desc_at(memory, pcs, index - 1).pc_offset : -1;
	scopes->until = desc.pc_offset;
	return desc.scope;
}

/* Reads the scope at `*offset`, and sets that to the offset of its caller's scope. */
static bool scope_read(struct jvm_memory *memory, unsigned int version, const struct tables *tables,
		       uint32_t *offset, struct java_scopes *scopes)
{
	struct java_scope *scope = &scopes->items[scopes->count++];
	uint64_t size = tables->scopes.end - tables->scopes.start;
	uint8_t bytes[SCOPE_HEAD_SIZE];

	if (*offset >= size)
		return false;

	struct span head = { bytes, MIN(size - *offset, sizeof(bytes)), 0 };

	if (!jvm_read(memory, tables->scopes.start + *offset, bytes, head.size))
		return false;

	struct cursor c = cursor_at(&head, 0);
	uint32_t caller = java_stream_uint(&c, version);
	uint64_t index = java_stream_uint(&c, version); /* counts from 1 */
	uint32_t bci = java_stream_uint(&c, version);

	for (int i = 0; i < 3; i++)
		scopes->has_values |= java_stream_uint(&c, version) != 0;

	/* A caller's scope is written first, so a valid chain cannot loop. */
	if (c.failed || caller >= *offset || bci > UINT16_MAX || !index ||
	    index > (tables->metadata.end - tables->metadata.start) / WORD)
		return false;
	*offset = caller;
	scope->method = jvm_pointer(memory, tables->metadata.start + WORD * (index - 1));
	scope->bci = (int32_t)bci - 1;
	return scope->method;
}

bool java_scopes_read(struct jvm_memory *memory, const struct scope_layout *layout,
		      uint64_t nmethod, int32_t pc_offset, struct java_scopes *scopes)
{
	struct tables tables = tables_read(memory, layout, nmethod);
	uint64_t method = jvm_pointer(memory, nmethod + layout->method);

	scopes->count = 0;
	scopes->has_values = false;
	if (!table_is_valid(tables.pcs) || !table_is_valid(tables.scopes) ||
	    !table_is_valid(tables.metadata))
		return false;
	for (uint32_t offset = scope_find(memory, tables.pcs, pc_offset, scopes); offset;) {
		if (scopes->count == JAVA_MAX_SCOPES ||
		    !scope_read(memory, layout->version, &tables, &offset, scopes))
			return false;
	}
	return !memory->failed && scopes->after < pc_offset && pc_offset <= scopes->until &&
	       (!scopes->count || scopes->items[scopes->count - 1].method == method);
}
