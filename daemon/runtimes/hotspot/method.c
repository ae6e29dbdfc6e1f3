/* The structures are in OpenJDK's oops/ folder: method.hpp, constMethod.hpp, constantPool.hpp. */
#include "daemon/runtimes/hotspot/method.h"

#include <sys/param.h>

#include "daemon/base/memory.h"

#define WORD 8
#define UTF8_TAG 1 /* JVMS 4.4 */
/* An Array<T> starts with its length. Its items follow with their own alignment. */
#define ARRAY_LENGTH_SIZE 4
/* JFR keeps flags below the number of a class. */
#define TRACE_ID_SHIFT 16
/* An entry takes at most 7 bytes. A table that does not end within this size gives no lines. */
#define MAX_LINE_TABLE_SIZE (16 * JAVA_MAX_LINES)

/* The tables leave this field out. It is the first word after one that they do list. */
static int32_t trace_id_offset(const struct vm_structs *structs, unsigned int version)
{
	int32_t before =
		vm_field_offset(structs, "Klass", version >= 25 ? "_vtable_len" : "_access_flags");

	return before < 0 ? -1 : roundup(before + 4, WORD);
}

bool method_layout_init(struct method_layout *layout, const struct vm_structs *structs,
			unsigned int version)
{
	bool has_flags_type = version >= 21, is_source_in_pool = version >= 17;
	const struct vm_field fields[] = {
		{ &layout->method.const_method, "Method", "_constMethod" },
		{ &layout->const_method.size, "ConstMethod", NULL },
		{ &layout->const_method.words, "ConstMethod", "_constMethod_size" },
		{ &layout->const_method.pool, "ConstMethod", "_constants" },
		{ &layout->const_method.flags, "ConstMethod",
		  has_flags_type ? "_flags._flags" : "_flags" },
		{ &layout->const_method.code_size, "ConstMethod", "_code_size" },
		{ &layout->const_method.name_index, "ConstMethod", "_name_index" },
		{ &layout->const_method.number, "ConstMethod", "_method_idnum" },
		{ &layout->pool.size, "ConstantPool", NULL },
		{ &layout->pool.length, "ConstantPool", "_length" },
		{ &layout->pool.tags, "ConstantPool", "_tags" },
		{ &layout->pool.holder, "ConstantPool", "_pool_holder" },
		{ &layout->klass.name, "Klass", "_name" },
		{ &layout->klass.pool, "InstanceKlass", "_constants" },
		{ &layout->klass.methods, "InstanceKlass", "_methods" },
		{ &layout->symbol.length, "Symbol", "_length" },
		{ &layout->symbol.body, "Symbol", "_body" },
		/* The count is the lower half of the joint field. */
		{ &layout->symbol.references, "Symbol",
		  version >= 17 ? "_hash_and_refcount" : "_refcount" },
		{ &layout->source_index, is_source_in_pool ? "ConstantPool" : "InstanceKlass",
		  "_source_file_name_index" },
	};

	*layout = (struct method_layout){
		.version = version,
		.klass.trace_id = trace_id_offset(structs, version),
		.is_source_in_pool = is_source_in_pool,
	};
	return vm_fields_find(structs, fields, ARRAY_SIZE(fields)) && layout->klass.trace_id >= 0 &&
	       vm_constant(structs,
			   has_flags_type ? "ConstMethodFlags::_misc_has_linenumber_table"
					  : "ConstMethod::_has_linenumber_table",
			   &layout->const_method.has_lines);
}

/* What a Method leads to. */
struct links {
	uint64_t method, const_method, pool, klass;
};

static struct links links_read(struct jvm_memory *memory, const struct method_layout *layout,
			       uint64_t method)
{
	struct links links = { .method = method };

	links.const_method = jvm_pointer(memory, method + layout->method.const_method);
	links.pool = jvm_pointer(memory, links.const_method + layout->const_method.pool);
	links.klass = jvm_pointer(memory, links.pool + layout->pool.holder);
	return links;
}

static uint64_t class_id_read(struct jvm_memory *memory, const struct method_layout *layout,
			      uint64_t klass)
{
	return jvm_pointer(memory, klass + layout->klass.trace_id) >> TRACE_ID_SHIFT;
}

/* Returns the Symbol at @index of a constant pool, or 0 if the entry is something else. */
static uint64_t pool_symbol(struct jvm_memory *memory, const struct method_layout *layout,
			    uint64_t pool, uint64_t index)
{
	uint64_t tags = jvm_pointer(memory, pool + layout->pool.tags);

	if (index >= jvm_uint(memory, pool + layout->pool.length, 4) ||
	    jvm_uint(memory, tags + ARRAY_LENGTH_SIZE + index, 1) != UTF8_TAG)
		return 0;
	return jvm_pointer(memory, pool + layout->pool.size + WORD * index);
}

static uint64_t name_symbol(struct jvm_memory *memory, const struct method_layout *layout,
			    const struct links *links)
{
	return pool_symbol(
		memory, layout, links->pool,
		jvm_uint(memory, links->const_method + layout->const_method.name_index, 2));
}

/* Returns a new string, or NULL. A Symbol that nothing refers to was part of an unloaded class. */
static char *symbol_text(struct jvm_memory *memory, const struct method_layout *layout,
			 uint64_t symbol)
{
	uint8_t bytes[JAVA_MAX_SYMBOL_BYTES];

	if (!symbol || !jvm_uint(memory, symbol + layout->symbol.references, 2))
		return NULL;

	size_t length = jvm_uint(memory, symbol + layout->symbol.length, 2);
	struct span start = { bytes, MIN(length, sizeof(bytes)), 0 };

	if (!jvm_read(memory, symbol + layout->symbol.body, bytes, start.size))
		return NULL;
	return java_text_decode(start, length > start.size);
}

/*
 * A class lists its methods, nearly always in the order of their numbers. It no longer lists those
 * that ran on when it was redefined, and MethodHandle does not list its intrinsics. Both kinds have
 * a constant pool other than that of the class, and the name of a listed method.
 */
static bool is_of_its_class(struct jvm_memory *memory, const struct method_layout *layout,
			    const struct links *links, uint64_t name)
{
	uint64_t list = jvm_pointer(memory, links->klass + layout->klass.methods);
	uint64_t count = jvm_uint(memory, list, ARRAY_LENGTH_SIZE);
	uint64_t number = jvm_uint(memory, links->const_method + layout->const_method.number, 2);
	bool has_own_pool = links->pool != jvm_pointer(memory, links->klass + layout->klass.pool);

	for (uint64_t i = 0; i < count && count <= UINT16_MAX && !memory->failed; i++) {
		uint64_t listed = jvm_pointer(memory, list + WORD * (1 + (number + i) % count));

		if (!has_own_pool) {
			if (listed == links->method)
				return true;
			continue;
		}

		struct links namesake = links_read(memory, layout, listed);

		if (listed != links->method && name_symbol(memory, layout, &namesake) == name)
			return true;
	}
	return false;
}

static bool names_read(struct jvm_memory *memory, const struct method_layout *layout,
		       const struct links *links, uint64_t name, struct java_method *method)
{
	/* The pool of an intrinsic has the index of its class's source file, but not that entry. */
	uint64_t source_pool = jvm_pointer(memory, links->klass + layout->klass.pool);
	uint64_t source_holder = layout->is_source_in_pool ? source_pool : links->klass;
	uint64_t source_index = jvm_uint(memory, source_holder + layout->source_index, 2);
	scoped_free char *class_name =
		symbol_text(memory, layout, jvm_pointer(memory, links->klass + layout->klass.name));
	scoped_free char *method_name = symbol_text(memory, layout, name);
	scoped_free char *source =
		symbol_text(memory, layout, pool_symbol(memory, layout, source_pool, source_index));

	if (!class_name || !method_name || (source_index && !source))
		return false;

	scoped_free char *full_name = java_function_name(class_name, method_name);
	scoped_free char *path = java_source_path(class_name, source ?: "");

	if (!full_name)
		return false;
	snprintf(method->name, sizeof(method->name), "%s", full_name);
	snprintf(method->file, sizeof(method->file), "%s", path);
	return true;
}

/* The bytecode follows the ConstMethod, and the table of lines follows the bytecode. */
static bool code_read(struct jvm_memory *memory, const struct method_layout *layout,
		      uint64_t const_method, struct java_method *method)
{
	uint64_t size = WORD * jvm_uint(memory, const_method + layout->const_method.words, 4);
	uint64_t flags = jvm_uint(memory, const_method + layout->const_method.flags, 2);

	method->bytecode = const_method + layout->const_method.size;
	method->bytecode_size = jvm_uint(memory, const_method + layout->const_method.code_size, 2);
	method->is_native = !method->bytecode_size;
	method->line_count = 0;

	uint64_t table_offset = layout->const_method.size + method->bytecode_size;

	if (size < table_offset)
		return false;
	if (!method->is_native && flags & layout->const_method.has_lines) {
		size_t table_size = MIN(size - table_offset, MAX_LINE_TABLE_SIZE);
		scoped_free uint8_t *table = new_array(uint8_t, table_size);

		if (!jvm_read(memory, const_method + table_offset, table, table_size))
			return false;
		method->line_count =
			java_lines_decode(layout->version, (struct span){ table, table_size, 0 },
					  method->bytecode_size, method->lines);
	}
	method->first_line = java_line_at(method->lines, method->line_count, 0);
	return true;
}

bool java_method_read(struct jvm_memory *memory, const struct method_layout *layout,
		      uint64_t address, struct java_method *method)
{
	if (address % WORD)
		return false;

	struct links links = links_read(memory, layout, address);
	uint64_t name = name_symbol(memory, layout, &links);

	method->class_id = class_id_read(memory, layout, links.klass);
	return name && is_of_its_class(memory, layout, &links, name) &&
	       names_read(memory, layout, &links, name, method) &&
	       code_read(memory, layout, links.const_method, method) && !memory->failed;
}
