/*
 * Gives each of V8's functions and scripts a key, and describes them. An isolate never gives the id
 * of a script to another, and a function has a number within its script.
 */
#pragma once

#include "bpf/runtimes/v8/objects.h"

/* objects/shared-function-info.tq and debug-objects.tq */
#define V8_SHARED_DATA 8
#define V8_INTERPRETER_DATA_BYTECODE 8
#define V8_DEBUG_INFO_SCRIPT 24

/* objects/scope-info.tq */
#define V8_SCOPE_VARIABLE_COUNT 24
#define V8_SCOPE_TYPE_MASK 0xf
#define V8_SCOPE_SAVES_CLASS (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)
#define V8_SCOPE_MAX_INLINE_NAMES 75

/* Returns 0 unless @script is one. Up to 11.3, a function that is being debugged has it apart. */
static __always_inline uint64_t v8_script_key(struct frame_walk *walk, uint64_t script)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	bool is_new;
	struct seen_code *seen = seen_code_get(walk, script, &is_new);

	if (is_new) {
		uint16_t type = v8_type_by_map(walk, v8_field(walk, script, 0));

		if (type == layout->debug_info_type) {
			script = v8_field(walk, script, V8_DEBUG_INFO_SCRIPT);
			type = v8_type_by_map(walk, v8_field(walk, script, 0));
		}
		seen->instructions = script;
		if (type == layout->script_type)
			seen->key = hash_add(hash_add(walk->v8.salt, script),
					     v8_field(walk, script, V8_SCRIPT_ID));
	}
	walk->v8.script = seen->instructions;
	return seen->key;
}

/* Reads a SharedFunctionInfo into walk->v8, and returns whether it has a script. */
__noinline int v8_function_read(uint64_t shared)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	const struct v8_layout *layout = &walk->recipe.v8;
	struct v8_walk *v8 = &walk->v8;

	v8->shared = v8->function_key = 0;
	if (!v8_is_object(shared) ||
	    !walk_read(WALK_OFFSET(header), layout->shared_flags + 2 * sizeof(uint32_t),
		       shared - V8_OBJECT_TAG))
		return false;
	v8->shared = shared;
	v8->shared_data = FIELD(uint64_t, walk->header, V8_SHARED_DATA);
	v8->shared_name = FIELD(uint64_t, walk->header, layout->shared_name);

	uint64_t script = FIELD(uint64_t, walk->header, layout->shared_script);
	uint32_t number = FIELD(uint32_t, walk->header, layout->shared_flags + sizeof(uint32_t));

	v8->script_key = v8_is_object(script) ? v8_script_key(walk, script) : 0;
	if (!v8->script_key)
		return false;
	/* A scan can meet a dead function. Its successor must not get the name that it led to. */
	v8->function_key = hash_add(hash_add(v8->script_key, number), v8->shared_name);
	return true;
}

/* Has the function that was read last described, unless that has been done. */
static __always_inline void v8_function_want(struct v8_walk *v8)
{
	v8->wants_function = !code_was_sent(v8->function_key);
	v8->wants_script = v8->wants_function && !code_was_sent(v8->script_key);
}

/* The bytecode that baseline code or a function has in its field @data, or 0. */
static __always_inline uint64_t v8_bytecode_of(struct frame_walk *walk, uint64_t data)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	uint16_t type = v8_type_of(data);

	if (type == layout->code_type) {
		data = v8_field(walk, data, layout->code_data);
		type = v8_type_of(data);
	}
	if (type == layout->interpreter_data_type)
		return v8_field(walk, data, V8_INTERPRETER_DATA_BYTECODE);
	return type == layout->bytecode_type ? data : 0;
}

/* User space reads a larger source itself, and also one whose pages have never been touched. */
__noinline int v8_script_send(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	uint64_t script = walk->v8.script;
	struct v8_fields *fields = v8_description_begin(
		walk, V8_SCRIPT,
		(int32_t)(v8_field(walk, script, V8_SCRIPT_LINE_OFFSET) >> V8_SMI_SHIFT));

	walk->v8.wants_script = false;
	if (!fields)
		return v8_description_fail(walk);
	fields->address = script;
	fields->id = v8_field(walk, script, V8_SCRIPT_ID) >> V8_SMI_SHIFT;
	v8_name_add(walk, v8_field(walk, script, V8_SCRIPT_NAME));
	v8_string_add(walk, 2, v8_field(walk, script, walk->recipe.v8.script_url),
		      MAX_CODE_TEXT_SIZE);
	v8_string_add(walk, 3, v8_field(walk, script, V8_SCRIPT_SOURCE), MAX_CODE_TABLE_SIZE);
	return description_send(walk->v8.script_key) || v8_description_fail(walk);
}

/* Adds the name as SharedFunctionInfo::DebugName() finds it, and the position. */
static __always_inline bool v8_scope_add(struct frame_walk *walk, struct v8_fields *fields)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	uint64_t scope = walk->v8.shared_name;
	uint32_t flags = v8_field(walk, scope, layout->scope_flags);
	uint64_t count = v8_field(walk, scope, V8_SCOPE_VARIABLE_COUNT) >> V8_SMI_SHIFT;
	uint64_t skipped = (count < V8_SCOPE_MAX_INLINE_NAMES ? count : 1) + count +
			   !!(flags & V8_SCOPE_SAVES_CLASS);
	uint64_t next = layout->scope_variables + skipped * sizeof(uint64_t);

	/* The code at the top of a script, of a module or of an eval has no name. */
	if ((flags & V8_SCOPE_TYPE_MASK) != layout->function_scope)
		return true;
	if (flags & V8_SCOPE_HAS_NAME) {
		uint64_t name = v8_field(walk, scope, next);

		if (name && !v8_string_add(walk, 1, name, MAX_CODE_TEXT_SIZE))
			return false;
		next += 2 * sizeof(uint64_t);
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		if (!walk->description.parts[1].size)
			v8_name_add(walk, v8_field(walk, scope, next));
		next += sizeof(uint64_t);
	}
	fields->start = v8_field(walk, scope, layout->scope_position ?: next) >> V8_SMI_SHIFT;
	return true;
}

__noinline int v8_function_send(void)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;

	const struct v8_layout *layout = &walk->recipe.v8;
	struct v8_fields *fields = v8_description_begin(walk, V8_FUNCTION, 0);

	walk->v8.wants_function = false;
	if (!fields || v8_type_of(walk->v8.shared) != layout->shared_type ||
	    v8_type_of(walk->v8.shared_name) != layout->scope_type || !v8_scope_add(walk, fields))
		return v8_description_fail(walk);
	fields->owner = walk->v8.script_key;

	uint64_t bytecode = v8_bytecode_of(walk, walk->v8.shared_data);

	v8_bytes_add(walk, 2, v8_field(walk, bytecode, layout->bytecode_positions), V8_ARRAY_ITEMS,
		     MAX_CODE_TABLE_SIZE);
	return description_send(walk->v8.function_key) || v8_description_fail(walk);
}
