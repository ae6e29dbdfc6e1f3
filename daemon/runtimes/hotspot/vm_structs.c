#include "daemon/runtimes/hotspot/vm_structs.h"

#include <string.h>

#include "daemon/base/memory.h"

/* The largest table has about 900 entries. */
#define MAX_ENTRIES 4096
#define NAME_SIZE 64

struct entry {
	char type[NAME_SIZE], name[NAME_SIZE];
	uint64_t value, address;
};

struct vm_structs {
	ARRAY(struct entry) tables[VM_TABLE_COUNT];
};

const struct vm_table_names vm_table_names[VM_TABLE_COUNT] = {
	[VM_FIELDS] = { "gHotSpotVMStructs",
			"gHotSpotVMStructEntry",
			{ "TypeName", "Offset", "FieldName", "Address" } },
	[VM_TYPES] = { "gHotSpotVMTypes", "gHotSpotVMTypeEntry", { "TypeName", "Size" } },
	[VM_CONSTANTS] = { "gHotSpotVMIntConstants",
			   "gHotSpotVMIntConstantEntry",
			   { "Name", "Value" } },
};

/* An entry without a name ends the table. */
static bool table_read(struct jvm_memory *memory, const struct vm_table_symbols *symbols,
		       enum vm_table table, struct vm_structs *structs)
{
	uint64_t at = jvm_pointer(memory, symbols->entries);
	uint64_t stride = jvm_pointer(memory, symbols->stride), columns[VM_COLUMN_COUNT] = { 0 };

	for (size_t i = 0; i < VM_COLUMN_COUNT && vm_table_names[table].columns[i]; i++)
		columns[i] = jvm_pointer(memory, symbols->columns[i]);
	for (size_t i = 0; i < MAX_ENTRIES && !memory->failed; i++, at += stride) {
		uint64_t type = jvm_pointer(memory, at + columns[VM_COLUMN_TYPE]);
		struct entry entry = { .value = jvm_uint(memory, at + columns[VM_COLUMN_VALUE],
							 table == VM_CONSTANTS ? 4 : 8) };

		if (!type)
			return !memory->failed;
		jvm_text(memory, type, entry.type, sizeof(entry.type));
		if (table == VM_FIELDS) {
			jvm_text(memory, jvm_pointer(memory, at + columns[VM_COLUMN_FIELD]),
				 entry.name, sizeof(entry.name));
			entry.address = jvm_pointer(memory, at + columns[VM_COLUMN_ADDRESS]);
		}
		array_append(&structs->tables[table], entry);
	}
	return false;
}

struct vm_structs *vm_structs_read(struct jvm_memory *memory,
				   const struct vm_table_symbols symbols[VM_TABLE_COUNT])
{
	struct vm_structs *structs = new_object(struct vm_structs);

	for (enum vm_table table = 0; table < VM_TABLE_COUNT; table++) {
		if (!table_read(memory, &symbols[table], table, structs)) {
			vm_structs_free(structs);
			return NULL;
		}
	}
	return structs;
}

void vm_structs_free(struct vm_structs *structs)
{
	for (size_t i = 0; structs && i < VM_TABLE_COUNT; i++)
		free(structs->tables[i].items);
	free(structs);
}

static const struct entry *entry_find(const struct vm_structs *structs, enum vm_table table,
				      const char *type, const char *name)
{
	array_for_each(entry, &structs->tables[table]) {
		if (*entry->type == *type && !strcmp(entry->type, type) &&
		    !strcmp(entry->name, name))
			return entry;
	}
	return NULL;
}

static int32_t small_value(const struct entry *entry)
{
	return entry && !entry->address && entry->value <= UINT16_MAX ? (int32_t)entry->value : -1;
}

int32_t vm_field_offset(const struct vm_structs *structs, const char *type, const char *field)
{
	return small_value(entry_find(structs, VM_FIELDS, type, field));
}

uint64_t vm_static_address(const struct vm_structs *structs, const char *type, const char *field)
{
	const struct entry *entry = entry_find(structs, VM_FIELDS, type, field);

	return entry ? entry->address : 0;
}

int32_t vm_type_size(const struct vm_structs *structs, const char *type)
{
	return small_value(entry_find(structs, VM_TYPES, type, ""));
}

bool vm_constant(const struct vm_structs *structs, const char *name, int32_t *value)
{
	const struct entry *entry = entry_find(structs, VM_CONSTANTS, name, "");

	if (entry)
		*value = (int32_t)entry->value;
	return entry;
}

bool vm_fields_find(const struct vm_structs *structs, const struct vm_field *fields, size_t count)
{
	for (const struct vm_field *field = fields; field < fields + count; field++) {
		*field->value = field->name ? vm_field_offset(structs, field->type, field->name)
					    : vm_type_size(structs, field->type);
		if (*field->value < 0)
			return false;
	}
	return true;
}
