/*
 * Reads the objects in V8's heap, and starts descriptions of them. No read may pass the end of its
 * object, since the last one in a page can have a gap in the address space after it.
 */
#pragma once

#include "bpf/runtimes/code_description.h"

/* A FixedArray, a ByteArray and a BytecodeArray have their length here. */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_NO_TYPE 0xffff
#define V8_MAX_STRING_HOPS 3
/* The most pairs and pieces of one name. */
#define V8_MAX_NAME_STRINGS 32

/* Returns 0 if the field cannot be read. */
static __always_inline uint64_t v8_field(struct frame_walk *walk, uint64_t object, uint64_t offset)
{
	return walk_word(walk, object - V8_OBJECT_TAG + offset);
}

/*
 * The collector leaves the new address of an object that it has moved in place of the map. The old
 * copy's other fields hold until every pointer to it has been updated.
 */
static __always_inline uint16_t v8_type_by_map(struct frame_walk *walk, uint64_t map)
{
	if (!(map & V8_OBJECT_TAG))
		map = walk_word(walk, map);
	return v8_is_object(map) && walk_read(WALK_OFFSET(word), sizeof(uint16_t),
					      map - V8_OBJECT_TAG + V8_MAP_TYPE)
		       ? (uint16_t)walk->word
		       : V8_NO_TYPE;
}

__noinline int v8_type_of(uint64_t object)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	return walk && v8_is_object(object) ? v8_type_by_map(walk, v8_field(walk, object, 0))
					    : V8_NO_TYPE;
}

/*
 * Sets walk->v8.text and walk->part for at most @limit bytes of a string. Returns false for any
 * other object, and for a string that is in several pieces.
 */
__noinline int v8_string_find(uint64_t string, uint64_t limit)
{
	struct frame_walk *walk = walk_of(SECTION_V8);

	if (!walk)
		return false;
	walk->v8.text = 0;
#pragma nounroll
	for (int i = 0; i < V8_MAX_STRING_HOPS; i++) {
		if (!v8_is_object(string) ||
		    !walk_read(WALK_OFFSET(object), V8_STRING_FIRST, string - V8_OBJECT_TAG))
			return false;

		uint16_t type = v8_type_by_map(walk, FIELD(uint64_t, walk->object, 0));
		uint32_t length = FIELD(uint32_t, walk->object, V8_STRING_LENGTH);
		uint16_t form = type & V8_STRING_FORM_MASK;
		uint16_t width = type & V8_STRING_IS_ONE_BYTE ? 1 : 2;

		/* Until the characters are found, these two count characters. */
		if (!i)
			walk->part.size = length;
		if (type >= V8_FIRST_NONSTRING_TYPE || walk->v8.text + walk->part.size > length)
			return false;
		if (form == V8_STRING_SEQUENTIAL || form == V8_STRING_EXTERNAL) {
			uint64_t characters = form == V8_STRING_EXTERNAL
						      ? v8_field(walk, string, V8_STRING_SECOND)
						      : string - V8_OBJECT_TAG + V8_STRING_FIRST;

			walk->v8.text = characters + walk->v8.text * width;
			part_set(walk, (uint64_t)walk->part.size * width, width, limit);
			return !(type & V8_STRING_IS_UNCACHED);
		}
		if (form == V8_STRING_SLICED)
			walk->v8.text += v8_field(walk, string, V8_STRING_SECOND) >> V8_SMI_SHIFT;
		string = v8_field(walk, string, V8_STRING_FIRST);
	}
	return false;
}

/* Adds at most @limit bytes of a string. A part that cannot be read stays cut and empty. */
static __always_inline bool v8_string_add(struct frame_walk *walk, uint64_t index, uint64_t string,
					  uint64_t limit)
{
	return v8_string_find(string, limit) && description_part_add(index, walk->v8.text);
}

/*
 * Adds part 1 from a string that may be a tree of pairs, as a.b.c or a computed file name is. It is
 * cut at a piece whose characters have another width. `undefined` gives an empty part.
 */
static __always_inline void v8_name_add(struct frame_walk *walk, uint64_t string)
{
	struct code_part *name = &walk->description.parts[1];
	struct v8_walk *v8 = &walk->v8;

	v8->pieces[0] = string;
	v8->piece_count = 1;
#pragma nounroll
	for (int i = 0; i < V8_MAX_NAME_STRINGS; i++) {
		uint64_t left = *(volatile uint64_t *)&v8->piece_count - 1;
		uint64_t piece = v8->pieces[left % V8_MAX_WAITING_PIECES];
		uint32_t before = name->size;

		if (v8_string_find(piece, MAX_CODE_TEXT_SIZE - before)) {
			if ((before && walk->part.width != name->width) ||
			    !description_part_add(1, v8->text))
				return;
			name->size += before;
			if (name->is_cut || !left)
				return;
			name->is_cut = true;
			v8->piece_count = left;
			continue;
		}

		uint16_t type = v8_type_of(piece);

		if (!i && type >= V8_FIRST_NONSTRING_TYPE)
			name->is_cut = type == V8_NO_TYPE;
		if ((type & (-V8_FIRST_NONSTRING_TYPE | V8_STRING_FORM_MASK)) != V8_STRING_CONS ||
		    left + 1 >= V8_MAX_WAITING_PIECES)
			return;
		v8->pieces[left % V8_MAX_WAITING_PIECES] = v8_field(walk, piece, V8_STRING_SECOND);
		v8->pieces[(left + 1) % V8_MAX_WAITING_PIECES] =
			v8_field(walk, piece, V8_STRING_FIRST);
		v8->piece_count = left + 2;
	}
}

/* Adds at most @limit of the bytes at @offset in an array. */
static __always_inline bool v8_bytes_add(struct frame_walk *walk, uint64_t index, uint64_t array,
					 uint64_t offset, uint64_t limit)
{
	const struct v8_layout *layout = &walk->recipe.v8;
	uint16_t type = v8_type_of(array);

	if (type != layout->bytes_type && type != layout->trusted_bytes_type &&
	    type != layout->bytecode_type)
		return false;
	part_set(walk, v8_field(walk, array, V8_ARRAY_LENGTH) >> V8_SMI_SHIFT, 1, limit);
	return description_part_add(index, array - V8_OBJECT_TAG + offset);
}

/* Returns the first part of the description for the caller to fill in, or NULL. */
static __always_inline struct v8_fields *
v8_description_begin(struct frame_walk *walk, enum v8_format format, int32_t first_line)
{
	struct v8_fields *fields = (void *)walk->described;

	if (!description_begin(walk, format, first_line))
		return NULL;
	*fields = (struct v8_fields){ .version = walk->recipe.v8.version };
	walk->description.parts[0] = (struct code_part){ .size = sizeof(*fields), .width = 1 };
	walk->described_size = sizeof(*fields);
	return fields;
}

/* Descriptions follow the entry that needs them. If one fails, that entry loses its key. */
static __always_inline bool v8_description_fail(struct frame_walk *walk)
{
	uint64_t last = walk->count - 1;

	barrier_var(last);
	if (last < MAX_FRAME_ENTRIES)
		walk->entries[last].value = 0;
	walk->v8.wants_script = walk->v8.wants_function = false;
	walk->v8.wanted_code = 0;
	return true;
}
