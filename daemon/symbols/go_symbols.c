#include "daemon/symbols/go_symbols.h"

#include <limits.h>

#include "daemon/symbols/elf_symbols.h"

void go_frames_deinit(struct go_frames *frames)
{
	array_for_each(frame, frames) {
		free(frame->name);
		free(frame->file);
	}
	free(frames->items);
	*frames = (struct go_frames){ 0 };
}

static struct go_frame *frame_add(struct go_frames *frames, const struct go_table *table,
				  uint32_t name, uint32_t start_line)
{
	char *text = elf_string(&table->names, name, MAX_SYMBOL_LENGTH);

	if (!text)
		return NULL;
	array_append(frames, (struct go_frame){ .name = text, .start_line = start_line });
	return &frames->items[frames->count - 1];
}

static void place_find(const struct go_table *table, const struct go_function *function,
		       uint64_t address, struct go_frame *frame)
{
	int32_t file, line;
	uint32_t file_name;

	if (go_function_value(table, function, function->files, address, &file) &&
	    go_function_value(table, function, function->lines, address, &line) &&
	    go_function_file(table, function, file, &file_name)) {
		frame->file = elf_string(&table->files, file_name, PATH_MAX);
		frame->line = line;
	}
}

/* Moves @address out to the call in @function itself. */
static bool inlined_frames_add(const struct go_table *table, const struct go_function *function,
			       uint64_t *address, struct go_frames *frames)
{
	struct go_inlined_call call;
	struct go_frame *frame;
	int32_t index;

	while (go_function_is_inlined_at(table, function, *address, &index)) {
		if (frames->count == GO_MAX_INLINE_DEPTH ||
		    !go_function_inlined_call(table, function, index, &call) ||
		    !(frame = frame_add(frames, table, call.name, call.start_line))) {
			go_frames_deinit(frames);
			return false;
		}
		place_find(table, function, *address, frame);
		*address = call.address;
	}
	return true;
}

void go_frames_find(const struct go_table *table, uint64_t address, bool lines,
		    struct go_frames *frames)
{
	struct go_function function;

	if (!table || !go_table_find(table, address, &function))
		return;
	lines = lines && inlined_frames_add(table, &function, &address, frames);

	struct go_frame *outermost = frame_add(frames, table, function.name, function.start_line);

	if (!outermost)
		go_frames_deinit(frames);
	else if (lines)
		place_find(table, &function, address, outermost);
}
