/* Reads the name, the source file and the lines of a Java method from HotSpot's metadata. */
#pragma once

#include "daemon/runtimes/hotspot/line_table.h"
#include "daemon/runtimes/hotspot/names.h"
#include "daemon/runtimes/hotspot/vm_structs.h"

/* Each holds two symbols that may have been cut, and a separator. */
#define JAVA_NAME_SIZE (2 * JAVA_MAX_SYMBOL_BYTES + 8)
#define JAVA_FILE_SIZE JAVA_NAME_SIZE

/* The offsets of fields, grouped by HotSpot's types. */
struct method_layout {
	unsigned int version;
	struct {
		int32_t const_method;
	} method;
	struct {
		int32_t size, words, pool, flags, code_size, name_index, number;
		int32_t has_lines; /* a bit of `flags` */
	} const_method;
	struct {
		int32_t size, length, tags, holder;
	} pool;
	struct {
		int32_t name, pool, methods, trace_id;
	} klass;
	struct {
		int32_t length, body, references;
	} symbol;
	int32_t source_index;
	bool is_source_in_pool; /* in 11, `source_index` is a field of the class */
};

struct java_method {
	uint64_t bytecode; /* the address of the first bytecode */
	/* JFR's number for the class, which tells it from the next one at its address. */
	uint64_t class_id;
	uint32_t bytecode_size, first_line;
	bool is_native; /* it has no bytecode */
	char name[JAVA_NAME_SIZE];
	char file[JAVA_FILE_SIZE]; /* empty if the class names none */
	uint32_t line_count;
	struct java_line lines[JAVA_MAX_LINES]; /* only `line_count` of them are set */
};

/* The size of the part of @method that is set. */
static inline size_t java_method_size(const struct java_method *method)
{
	return offsetof(struct java_method, lines) + method->line_count * sizeof(*method->lines);
}

/* @version is the feature release, such as 17. Returns false if the tables lack something. */
bool method_layout_init(struct method_layout *layout, const struct vm_structs *structs,
			unsigned int version);

/*
 * Returns false unless @address holds a Method that its class lists, so any word of a stack may be
 * passed. The memory of an unloaded class can still pass for one, and may since have become that of
 * another class: the caller must know that the class was loaded from the sample until now.
 */
bool java_method_read(struct jvm_memory *memory, const struct method_layout *layout,
		      uint64_t address, struct java_method *method);
