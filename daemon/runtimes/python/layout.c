/*
 * The layouts come from layout_table.h. From 3.13 on, _PyRuntime also starts with a table of
 * offsets, _Py_DebugOffsets. That table lacks some fields of frames, code objects and strings, so
 * for those structures it only serves as a check. It has every field that is needed of the states
 * of the runtime, an interpreter and a thread. Those structures may change in any release, so
 * their offsets are taken from it.
 */
#include "daemon/runtimes/python/layout.h"

#include "daemon/runtimes/python/layout_table.h"

#define DEBUG_OFFSETS_COOKIE "xdebugpy"
#define FIRST_MINOR_WITH_DEBUG_OFFSETS 13

/* Returns the column of the tables that describes @build, or -1. */
static int column_of(const struct python_build *build)
{
	for (int column = 0; column < BUILD_COUNT; column++) {
		if (minors[column] == build->minor &&
		    free_threaded[column] == build->is_free_threaded)
			return column;
	}
	return -1;
}

static uint16_t *field_of(struct python_layout *layout, const struct layout_row *row)
{
	return (uint16_t *)((char *)layout + row->field);
}

/* Returns UINT64_MAX if the word is not within @variable. */
static uint64_t word_at(const struct span *variable, uint64_t offset)
{
	struct cursor c = cursor_at(variable, offset);
	uint64_t word = cursor_uint(&c, 8);

	return c.failed ? UINT64_MAX : word;
}

static bool apply_debug_offsets(const struct span *runtime, int column,
				struct python_layout *layout)
{
	size_t cookie_size = strlen(DEBUG_OFFSETS_COOKIE);

	if (runtime->size < cookie_size ||
	    memcmp(runtime->data, DEBUG_OFFSETS_COOKIE, cookie_size) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(checked_offsets); i++) {
		const struct layout_row *row = &checked_offsets[i];

		if (row->values[column] &&
		    word_at(runtime, row->values[column]) != *field_of(layout, row))
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(taken_offsets); i++) {
		uint64_t offset = word_at(runtime, taken_offsets[i].values[column]);

		if (offset > UINT16_MAX)
			return false;
		*field_of(layout, &taken_offsets[i]) = offset;
	}
	return true;
}

bool python_layout_is_known(const struct python_build *build)
{
	return column_of(build) >= 0;
}

bool python_layout_find(const struct python_build *build, struct python_layout *layout)
{
	int column = column_of(build);

	if (column < 0)
		return false;
	/* This catches a build that adds fields to code objects, or to every object. */
	if (word_at(&build->code_type, type_basic_size[column]) != code_basic_size[column])
		return false;
	*layout = (struct python_layout){ .minor = build->minor };
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		*field_of(layout, &offsets[i]) = offsets[i].values[column];
	return build->minor < FIRST_MINOR_WITH_DEBUG_OFFSETS ||
	       apply_debug_offsets(&build->runtime, column, layout);
}
