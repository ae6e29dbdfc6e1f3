#include "unwind/tables/go/table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
/* Bounds the work of one lookup. */
#define MAX_VALUE_CHANGES (1 << 18)

bool go_table_has_header(const struct span *bytes)
{
	struct cursor c = cursor_at(bytes, 0);
	uint64_t magic = cursor_uint(&c, 4), zeros = cursor_uint(&c, 2);
	uint64_t quantum = cursor_uint(&c, 1), word_size = cursor_uint(&c, 1);

	return (magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20) && !zeros &&
	       (quantum == 1 || quantum == 2 || quantum == 4) && (word_size == 4 || word_size == 8);
}

bool go_table_init(struct go_table *table, const struct span *bytes)
{
	struct cursor c = cursor_at(bytes, 0);
	struct go_table parsed = { .since_1_20 = cursor_uint(&c, 6) == MAGIC_GO_1_20 };

	if (!go_table_has_header(bytes))
		return false;
	parsed.instruction_quantum = cursor_uint(&c, 1);

	size_t word_size = parsed.word_size = cursor_uint(&c, 1);
	uint64_t count = cursor_uint(&c, word_size);
	struct span *parts[] = { &parsed.names, &parsed.units, &parsed.files, &parsed.values,
				 &parsed.functions };

	cursor_take(&c, word_size); /* the number of files */
	parsed.text_start = cursor_uint(&c, word_size);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = span_from(bytes, bytes->address + cursor_uint(&c, word_size));
	if (c.failed || count >= parsed.functions.size / 8 || count > UINT32_MAX)
		return false;
	parsed.count = count;
	*table = parsed;
	return true;
}

/*
 * Each entry of the index has the offsets of a function's code and of its record. One extra entry
 * marks the end of the last function.
 */
static uint64_t index_start(const struct go_table *table, size_t i)
{
	struct cursor c = cursor_at(&table->functions, 8 * i);

	return table->text_start + cursor_uint(&c, 4);
}

/* Skips an array of @count offsets. Returns the one at @index, or @absent if there is none. */
static uint32_t offset_pick(struct cursor *c, uint32_t count, uint32_t index, uint32_t absent)
{
	const uint8_t *offsets = cursor_take(c, sizeof(uint32_t) * count);
	uint32_t offset = absent;

	if (offsets && index < count)
		memcpy(&offset, offsets + sizeof(offset) * index, sizeof(offset));
	return offset;
}

/* struct _func */
static bool record_read(const struct go_table *table, uint64_t offset, struct go_function *function)
{
	struct cursor c = cursor_at(&table->functions, offset + 4);

	function->name = cursor_uint(&c, 4);
	cursor_take(&c, 8); /* args, deferreturn */
	function->frame_sizes = cursor_uint(&c, 4);
	function->files = cursor_uint(&c, 4);
	function->lines = cursor_uint(&c, 4);

	uint32_t table_count = cursor_uint(&c, 4);

	function->unit = cursor_uint(&c, 4);
	function->start_line = table->since_1_20 ? cursor_uint(&c, 4) : 0;
	function->flags = cursor_uint(&c, 3) >> 8; /* between funcID and padding */

	uint32_t data_count = cursor_uint(&c, 1);

	function->inline_indexes = offset_pick(&c, table_count, PCDATA_INLINE_INDEX, 0);
	function->inlined_calls = offset_pick(&c, data_count, FUNCDATA_INLINE_TREE, UINT32_MAX);
	return !c.failed;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	size_t low = 0, high = table->count;

	if (!table->count || address < index_start(table, low) ||
	    address >= index_start(table, high))
		return false;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (index_start(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}

	struct cursor record = cursor_at(&table->functions, 8 * low + 4);

	function->start = index_start(table, low);
	function->end = index_start(table, high);
	return record_read(table, cursor_uint(&record, 4), function);
}

/*
 * A table is a list of pairs of varints. The first is a zigzag-encoded change to the value, which
 * starts at -1. The second is the length of the code for which the new value holds.
 */
bool go_function_value(const struct go_table *table, const struct go_function *function,
		       uint32_t values, uint64_t address, int32_t *result)
{
	struct cursor c = cursor_at(&table->values, values);
	uint64_t end = function->start;
	uint32_t value = UINT32_MAX;

	for (size_t i = 0; values && i < MAX_VALUE_CHANGES; i++) {
		uint32_t change = cursor_uleb(&c);

		value += -(change & 1) ^ (change >> 1);
		end += cursor_uleb(&c) * table->instruction_quantum;
		if (c.failed || (!change && i > 0))
			break;
		if (address < end) {
			*result = (int32_t)value;
			return true;
		}
	}
	return false;
}

bool go_function_is(const struct go_table *table, const struct go_function *function,
		    const char *name)
{
	struct cursor c = cursor_at(&table->names, function->name);
	const uint8_t *text = cursor_take(&c, strlen(name) + 1);

	return text && !memcmp(text, name, strlen(name) + 1);
}

bool go_function_file(const struct go_table *table, const struct go_function *function,
		      int32_t number, uint32_t *offset)
{
	struct cursor c =
		cursor_at(&table->units, 4 * ((uint64_t)function->unit + (uint32_t)number));

	*offset = cursor_uint(&c, 4);
	return !c.failed && *offset < table->files.size;
}

bool go_function_is_inlined_at(const struct go_table *table, const struct go_function *function,
			       uint64_t address, int32_t *index)
{
	return go_function_value(table, function, function->inline_indexes, address, index) &&
	       *index >= 0;
}

/* struct inlinedCall */
bool go_function_inlined_call(const struct go_table *table, const struct go_function *function,
			      int32_t index, struct go_inlined_call *call)
{
	uint64_t size = table->since_1_20 ? 16 : 20, name_offset = table->since_1_20 ? 4 : 12;
	struct cursor c = cursor_at(&table->function_data,
				    function->inlined_calls + size * (uint32_t)index + name_offset);

	call->name = cursor_uint(&c, 4);
	call->address = function->start + cursor_uint(&c, 4);
	call->start_line = table->since_1_20 ? cursor_uint(&c, 4) : 0;

	/*
	 * A later Go may move the pointer to function_data. As a check against that, the offset of
	 * the name must point to the start of a string.
	 */
	struct cursor before_name = cursor_at(&table->names, call->name - 1);

	return !c.failed && function->inlined_calls != UINT32_MAX &&
	       call->address < function->end && !cursor_uint(&before_name, 1) &&
	       (!before_name.failed || !call->name);
}
