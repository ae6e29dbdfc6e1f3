#include "daemon/symbols/source_lines.h"

static bool string_is_valid(const char *strings, size_t size, uint32_t offset)
{
	return offset < size &&
	       strnlen(strings + offset, MAX_SYMBOL_LENGTH + 1) <= MAX_SYMBOL_LENGTH;
}

bool source_lines_parse(struct source_lines *lines, size_t address_count)
{
	struct span answer = bytes_span(&lines->answer);
	struct cursor c = cursor_at(&answer, 0);
	uint64_t count = cursor_uint(&c, sizeof(uint32_t));
	const struct source_frame *frames = (const void *)cursor_take(&c, count * sizeof(*frames));
	size_t size = cursor_left(&c), depth = 0;
	const char *strings = (const char *)cursor_take(&c, size);

	if (!frames || !strings)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t previous = i ? frames[i - 1].address_index : 0;

		depth = frames[i].address_index == previous ? depth + 1 : 1;
		if (frames[i].address_index < previous ||
		    frames[i].address_index >= address_count || depth > MAX_INLINE_DEPTH ||
		    !string_is_valid(strings, size, frames[i].function) ||
		    !string_is_valid(strings, size, frames[i].full_name) ||
		    !string_is_valid(strings, size, frames[i].file) ||
		    !string_is_valid(strings, size, frames[i].defined_in) ||
		    frames[i].origin > count)
			return false;
	}
	lines->frames = frames;
	lines->count = count;
	lines->strings = strings;
	return true;
}

static void question_write(const uint64_t *addresses, const struct symbol_match *symbols,
			   uint64_t count, struct bytes *question)
{
	scoped_free struct bytes names = { 0 };
	size_t last_name = 0;

	bytes_append(question, &count, sizeof(count));
	bytes_append(&names, "", 1);
	for (size_t i = 0; i < count; i++) {
		const struct symbol_match *symbol = &symbols[i];
		bool is_shared = symbol->name && symbol->is_shared;

		if (is_shared && strcmp((const char *)names.items + last_name, symbol->name) != 0) {
			last_name = names.count;
			bytes_append_string(&names, symbol->name);
		}

		struct source_query query = { addresses[i], symbol->start, symbol->size,
					      is_shared ? last_name : 0 };

		bytes_append(question, &query, sizeof(query));
	}
	bytes_append(question, names.items, names.count);
}

void source_lines_find(struct source_lines *lines, struct dwarf_worker *worker,
		       struct symbol_files *files, const uint64_t *addresses,
		       const struct symbol_match *symbols, size_t count)
{
	const struct elf_file *file = symbol_files_dwarf(files);
	scoped_free struct bytes question = { 0 };

	if (!file)
		return;
	question_write(addresses, symbols, count, &question);
	if (dwarf_worker_ask(worker, files, MESSAGE_LINES, bytes_span(&question), file,
			     &lines->answer))
		source_lines_parse(lines, count);
}
