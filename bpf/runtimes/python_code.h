/*
 * Gives each of CPython's code objects a key, and sends its name, file and line table the first
 * time that the key is seen. The running frame keeps those alive, which a later read could not
 * rely on.
 *
 * The allocator gives the address of dropped code to the next code, and does the same with its
 * name. So the key hashes a stamp that tells the two apart: co_version from 3.12 on, and before
 * that the contents of the name, of the file name and of the start of the line table.
 */
#pragma once

#include "bpf/runtimes/python_memory.h"

/* Most names end within this many bytes of their object's start, and so take only one read. */
#define FIRST_READ_SIZE 160
#define STAMPED_LINES_SIZE 256
/* One sample sends at most about this many bytes of code. Later samples send the rest. */
#define SEND_BUDGET (512 << 10)
#define CODE_UNIT_SIZE 2

/* Include/object.h and Include/cpython/object.h. tp_flags is the 18th field after tp_name. */
#define TYPE_FLAGS_AFTER_NAME (18 * sizeof(uint64_t))
#define TYPE_IS_BYTES (1ul << 27)
#define TYPE_IS_STRING (1ul << 28)
/* PyASCIIObject.state, from its field `kind` on. */
#define STRING_WIDTH_MASK 7
#define STRING_IS_COMPACT 8
#define STRING_IS_ASCII 16
#define NO_HASH (~0ul)

/*
 * Reads the start of a string or of bytes into walk->object, and sets walk->text and
 * walk->text_offset for at most @limit bytes of its contents. Returns how many bytes it has read,
 * or 0 if the object is not valid.
 */
static __always_inline uint64_t object_start_read(struct python_walk *walk, uint64_t address,
						  bool is_string, uint64_t limit)
{
	const struct python_layout *layout = &walk->recipe.python;
	uint64_t header_size = is_string ? layout->string_ascii_text : layout->bytes_data;
	uint64_t read_size = min(page_rest(address), FIRST_READ_SIZE), size;

	if (read_size < header_size)
		read_size = header_size;
	if (!python_read(WALK_OFFSET(object), read_size, address))
		return 0;
	walk->text.width = 1;
	walk->text_offset = header_size;
	size = FIELD(uint64_t, walk->object, layout->object_size);
	if (is_string) {
		uint32_t state = FIELD(uint32_t, walk->object, layout->string_state) >>
				 layout->string_kind_shift;

		if (!(state & STRING_IS_COMPACT))
			return 0;
		if (!(state & STRING_IS_ASCII))
			walk->text_offset = layout->string_compact_text;
		walk->text.width = state & STRING_WIDTH_MASK;
		size = FIELD(uint64_t, walk->object, layout->string_length) * walk->text.width;
	}
	walk->text.size = min(size, limit);
	walk->text.is_cut = size > limit;
	return size >> 32 ? 0 : read_size;
}

/* Hashes the text in walk->object into walk->stamp. */
__noinline int text_stamp(void)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	const uint64_t *words = &FIELD(uint64_t, walk->object, walk->text_offset);
	uint64_t size = walk->text.size, stamp = walk->stamp;

	barrier_var(size);
	if (size > PYTHON_MAX_TEXT_SIZE)
		return false;
	__builtin_memset((uint8_t *)words + size, 0, sizeof(*words));
#pragma nounroll
	for (uint64_t i = 0; i < PYTHON_MAX_TEXT_SIZE / sizeof(*words); i++) {
		if (i * sizeof(*words) >= *(volatile uint32_t *)&walk->text.size)
			break;
		stamp = hash_add(stamp, words[i]);
		walk->stamp = stamp;
	}
	return true;
}

/* Sets walk->stamp from the contents of a string or of bytes. It is 0 if they cannot be read. */
__noinline int object_stamp(uint64_t address, int is_string)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	uint64_t read_size = object_start_read(
		walk, address, is_string, is_string ? PYTHON_MAX_TEXT_SIZE : STAMPED_LINES_SIZE);
	uint64_t end = walk->text_offset + walk->text.size;

	walk->stamp = 0;
	if (!read_size)
		return false;

	/* A string's length is where bytes have their size. */
	uint64_t length = FIELD(uint64_t, walk->object, walk->recipe.python.object_size);
	uint64_t hash = FIELD(uint64_t, walk->object, walk->recipe.python.string_hash);

	if (is_string && hash != NO_HASH) {
		walk->stamp = hash_add(length, hash);
		return true;
	}
	if (end > read_size &&
	    !python_read(WALK_OFFSET(object) + read_size, end - read_size, address + read_size))
		return false;
	walk->stamp = hash_add(walk->text.width, length);
	return text_stamp();
}

/*
 * Checks the type of a string or of bytes, and copies its contents to @offset in walk->record_data.
 * walk->text then describes them.
 */
__noinline int object_copy(uint64_t address, int is_string, uint64_t offset)
{
	struct python_walk *walk = current_python_walk();

	if (!walk || !object_start_read(walk, address, is_string,
					is_string ? PYTHON_MAX_TEXT_SIZE : PYTHON_MAX_LINES_SIZE))
		return false;

	const struct python_layout *layout = &walk->recipe.python;
	uint64_t type = FIELD(uint64_t, walk->object, layout->object_type);

	/* The type's name would not do, as a child of fork() has not yet mapped constant data. */
	if (!(python_word(walk, type + layout->type_name + TYPE_FLAGS_AFTER_NAME) &
	      (is_string ? TYPE_IS_STRING : TYPE_IS_BYTES)))
		return false;
#pragma nounroll
	for (uint64_t done = 0; done < PYTHON_MAX_LINES_SIZE && done < walk->text.size;
	     done += PYTHON_MAX_READ_SIZE) {
		if (!python_read(WALK_OFFSET(record_data) + offset + done,
				 min(walk->text.size - done, PYTHON_MAX_READ_SIZE),
				 address + walk->text_offset + done))
			return false;
	}
	return true;
}

/* Sends the record whose texts have been copied. */
__noinline int code_record_finish(uint64_t key)
{
	struct python_walk *walk = current_python_walk();

	if (!walk)
		return false;

	struct python_code_record *record = &walk->record;
	uint64_t size = record->name.size + record->file.size + record->lines.size;

	record->header = (struct code_record){ CODE_RECORD_MARK,  walk->time, key,
					       walk->recipe.salt, walk->pid,  SECTION_PYTHON };
	record->minor = walk->recipe.python.minor;
	record->first_line = FIELD(int32_t, walk->header, walk->recipe.python.code_first_line);
	walk->send_budget -= min(sizeof(*record) + size, walk->send_budget);
	barrier_var(size);
	return size <= sizeof(walk->record_data) &&
	       code_record_send(&record->header, sizeof(*record) + size);
}

/* Sends the code object that is in walk->header. */
static __always_inline bool code_send(struct python_walk *walk, uint64_t key)
{
	const struct python_layout *layout = &walk->recipe.python;
	struct python_code_record *record = &walk->record;

	if (!walk->send_budget ||
	    !object_copy(FIELD(uint64_t, walk->header, layout->code_name), true, 0))
		return false;
	record->name = walk->text;
	if (!object_copy(FIELD(uint64_t, walk->header, layout->code_file), true, record->name.size))
		return false;
	record->file = walk->text;
	/* The line table of frozen code may be in a page that has never been touched. */
	if (!object_copy(FIELD(uint64_t, walk->header, layout->code_lines), false,
			 record->name.size + record->file.size))
		walk->text = (struct python_text){ .is_cut = true };
	record->lines = walk->text;
	return code_record_finish(key);
}

/* Returns the key of the code object that is in walk->header, or 0. */
static __always_inline uint64_t code_key(struct python_walk *walk, uint64_t address)
{
	const struct python_layout *layout = &walk->recipe.python;
	uint64_t key = hash_add(walk->recipe.salt, address);

	key = hash_add(key, FIELD(uint64_t, walk->header, layout->object_type));
	key = hash_add(key, FIELD(uint64_t, walk->header, layout->code_name));
	key = hash_add(key, FIELD(uint64_t, walk->header, layout->code_file));
	key = hash_add(key, FIELD(uint64_t, walk->header, layout->code_lines));
	key = hash_add(key, FIELD(uint32_t, walk->header, layout->code_first_line));

	/* The version is 0 once the interpreter has run out of numbers. */
	uint32_t version = FIELD(uint32_t, walk->header, layout->code_version);

	if (layout->code_version && version)
		return hash_add(key, version);

	if (!object_stamp(FIELD(uint64_t, walk->header, layout->code_name), true))
		return 0;
	key = hash_add(key, walk->stamp);

	uint64_t file = FIELD(uint64_t, walk->header, layout->code_file);

	if (file != walk->last_file) {
		if (!object_stamp(file, true))
			return 0;
		walk->last_file = file;
		walk->last_file_stamp = walk->stamp;
	}
	object_stamp(FIELD(uint64_t, walk->header, layout->code_lines), false);
	return hash_add(hash_add(key, walk->last_file_stamp), walk->stamp);
}

/* Describes the code object at @address. Each one is read only once in a sample, as a rule. */
static __always_inline const struct python_code *python_code_find(struct python_walk *walk,
								  uint64_t address)
{
	const struct python_layout *layout = &walk->recipe.python;
	struct python_code *code = &walk->codes[hash_slot(address, PYTHON_CODE_CACHE_BITS)];

	if (code->address == address && code->time == walk->time)
		return code;
	code->address = address;
	code->time = walk->time;
	code->key = code->bytecode_size = code->copies = 0;
	if (!python_read(WALK_OFFSET(header), layout->code_size, address))
		return code;
	code->bytecode_size = FIELD(uint64_t, walk->header, layout->object_size) * CODE_UNIT_SIZE;
	code->copies = FIELD(uint64_t, walk->header, layout->code_copies);
	code->first_traceable =
		FIELD(uint32_t, walk->header, layout->code_first_traceable) * CODE_UNIT_SIZE;
	code->key = code_key(walk, address);
	if (code->key && !code_was_sent(code->key) && !code_send(walk, code->key))
		code->key = 0;
	return code;
}
