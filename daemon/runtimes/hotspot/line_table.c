/* The format is that of CompressedLineNumberReadStream, in OpenJDK's oops/method.cpp. */
#include "daemon/runtimes/hotspot/line_table.h"

#include "daemon/base/memory.h"
#include "daemon/runtimes/hotspot/stream.h"

#define END_OF_TABLE 0
#define LONG_ENTRY 0xff

struct entry {
	uint16_t bci, line;
	uint32_t order;
};

static int entry_compare(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	return left->bci != right->bci ? COMPARE(left->bci, right->bci)
				       : COMPARE(left->order, right->order);
}

/*
 * A class file may give one bytecode several lines. Method::line_number_from_bci() then takes the
 * first of them for that bytecode, and the last for the bytecodes that follow it.
 */
static size_t ranges_make(const struct entry *sorted, size_t entry_count,
			  struct java_line lines[JAVA_MAX_LINES])
{
	size_t count = 0;

	for (size_t i = 0; i < entry_count; i++) {
		struct java_line range = { sorted[i].bci, sorted[i].line };

		if (i && sorted[i - 1].bci == range.bci) {
			range.bci++;
			if (i + 1 < entry_count && sorted[i + 1].bci <= range.bci)
				continue;
		}
		if (count == JAVA_MAX_LINES) {
			lines[count - 1].line = 0;
			break;
		}
		lines[count++] = range;
	}
	return count;
}

size_t java_lines_decode(unsigned int version, struct span table, uint32_t code_size,
			 struct java_line lines[JAVA_MAX_LINES])
{
	scoped_free ARRAY(struct entry) entries = { 0 };
	struct cursor c = cursor_at(&table, 0);
	int64_t bci = 0, line = 0;

	for (uint8_t byte; (byte = cursor_uint(&c, 1)) != END_OF_TABLE;) {
		bci += byte == LONG_ENTRY ? java_stream_int(&c, version) : byte >> 3;
		line += byte == LONG_ENTRY ? java_stream_int(&c, version) : byte & 7;
		if (bci < 0 || bci >= code_size || bci >= UINT16_MAX || line < 0 ||
		    line > UINT16_MAX)
			return 0;
		array_append(&entries, (struct entry){ bci, line, entries.count });
	}
	if (c.failed)
		return 0;
	array_sort(&entries, entry_compare);
	return ranges_make(entries.items, entries.count, lines);
}

uint32_t java_line_at(const struct java_line *lines, size_t count, int32_t bci)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lines[middle].bci <= (bci == -1 ? 0 : bci))
			low = middle + 1;
		else
			high = middle;
	}
	return low ? lines[low - 1].line : 0;
}
