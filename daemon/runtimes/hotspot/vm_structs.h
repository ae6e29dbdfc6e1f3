/*
 * The tables in which HotSpot describes its own structures to debuggers: gHotSpotVMStructs,
 * gHotSpotVMTypes and gHotSpotVMIntConstants. See share/runtime/vmStructs.cpp in OpenJDK.
 */
#pragma once

#include "daemon/runtimes/hotspot/memory.h"

struct vm_structs;

enum vm_table {
	VM_FIELDS,
	VM_TYPES,
	VM_CONSTANTS,
	VM_TABLE_COUNT
};

/* Only VM_FIELDS has the last two. */
enum vm_column {
	VM_COLUMN_TYPE,
	VM_COLUMN_VALUE,
	VM_COLUMN_FIELD,
	VM_COLUMN_ADDRESS,
	VM_COLUMN_COUNT
};

/* The other variables of a table are named PREFIXArrayStride and PREFIXCOLUMNOffset. */
extern const struct vm_table_names {
	const char *entries, *prefix, *columns[VM_COLUMN_COUNT];
} vm_table_names[VM_TABLE_COUNT];

/* The addresses of the exported variables that lead to one table. */
struct vm_table_symbols {
	uint64_t entries, stride;
	uint64_t columns[VM_COLUMN_COUNT]; /* each holds the offset of a column within an entry */
};

/* Returns NULL if the tables cannot be read. */
struct vm_structs *vm_structs_read(struct jvm_memory *memory,
				   const struct vm_table_symbols symbols[VM_TABLE_COUNT]);
void vm_structs_free(struct vm_structs *structs);

static inline void vm_structs_drop(struct vm_structs **structs)
{
	vm_structs_free(*structs);
}

/* The value of a static field that is a pointer. Yields 0 on failure. */
#define vm_static_pointer(memory, structs, type, field)                                            \
	jvm_pointer(memory, vm_static_address(structs, type, field))

/* The offset of a field, below 65,536. Returns -1 if @type itself does not list it. */
int32_t vm_field_offset(const struct vm_structs *structs, const char *type, const char *field);

/* The address of a static field, or 0. */
uint64_t vm_static_address(const struct vm_structs *structs, const char *type, const char *field);

/* The size of a type, below 65,536, or -1. */
int32_t vm_type_size(const struct vm_structs *structs, const char *type);

/* Looks up an integer constant, such as "ConstMethodFlags::_misc_has_linenumber_table". */
bool vm_constant(const struct vm_structs *structs, const char *name, int32_t *value);

/* A row of a layout: the offset of a field, or the size of the type if @name is NULL. */
struct vm_field {
	int32_t *value;
	const char *type, *name;
};

/* Sets the value of each of @fields. Returns false if the tables lack one. */
bool vm_fields_find(const struct vm_structs *structs, const struct vm_field *fields, size_t count);
