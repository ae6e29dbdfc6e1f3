#include "daemon/binary/jitdump/parser.h"

#include <sys/param.h>

#include "daemon/base/memory.h"

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1
/* V8 writes this into the header's padding. */
#define V8_PADDING 0xdeadbeef
#define RECORD_HEADER_SIZE 16
#define LOAD_HEADER_SIZE 56
/*
 * V8 and LLVM add this to the address of each line, since perf puts an ELF header before
 * the code.
 */
#define LINE_SHIFT 0x40
#define SAME_FILE "\xff"
#define EH_FRAME_HDR_VERSION 1

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_TABLE,
	/* Lower types are skipped, since the format may be extended. Any other is damage. */
	RECORD_TYPE_LIMIT = 16,
};

struct record {
	uint32_t type, size;
	uint64_t time;
	struct cursor body; /* as much of it as has been read */
};

struct line_list {
	struct jit_line *items;
	size_t count, capacity;
};

void jitdump_parser_deinit(struct jitdump_parser *parser)
{
	free(parser->lines.items);
	free(parser->table.items);
}

void jitdump_timeline_interrupt(struct jit_timeline *timeline, uint64_t time)
{
	if (timeline->present)
		jit_timeline_add(timeline,
				 &(struct jit_load){ .end = UINT64_MAX, .time = time + 1 });
}

static void header_parse(struct jitdump_parser *parser, struct span bytes)
{
	struct cursor c = cursor_at(&bytes, 0);
	uint32_t magic = cursor_uint(&c, 4), version = cursor_uint(&c, 4);
	uint32_t size = cursor_uint(&c, 4), machine = cursor_uint(&c, 4);
	uint32_t padding = cursor_uint(&c, 4), pid = cursor_uint(&c, 4);

	cursor_take(&c, 8); /* a time, for which each writer has its own clock and unit */

	uint64_t flags = cursor_uint(&c, 8);

	if (c.failed)
		return;
	/* The specification calls itself version 2, and some writers put that into the file. */
	if (magic != MAGIC || version < 1 || version > 2 || size < JITDUMP_HEADER_SIZE)
		parser->fault = "is not a jitdump of a known version";
	else if (flags & FLAG_ARCH_TIMESTAMP)
		parser->fault =
			"has its times in cycles of the CPU; unset JITDUMP_USE_ARCH_TIMESTAMP";
	memcpy(parser->header, bytes.data, JITDUMP_HEADER_SIZE);
	parser->position = size;
	parser->pid = pid;
	parser->arch = arch_for_elf(machine, 8) ?: arch_for_elf(machine, 4);
	parser->is_v8 = padding == V8_PADDING;
}

static const char *string_take(struct cursor *c)
{
	size_t left = cursor_left(c);
	size_t length = left ? strnlen((const char *)c->data + c->pos, left) : 0;

	return (const char *)cursor_take(c, length + 1);
}

/*
 * V8 marks the name of optimised code with * or +. For other code it gives offsets in the bytecode
 * as if they were addresses. Some versions also write freed memory in the place of the file, which
 * is then not the one in the name, "JS:*FUNCTION FILE:LINE:COLUMN".
 */
static bool v8_lines_are_right(const char *name, const char *file)
{
	const char *kind = strchr(name, ':'), *end = name + strlen(name);
	size_t length = strlen(file);

	if (!kind || (kind[1] != '*' && kind[1] != '+'))
		return false;
	for (int i = 0; i < 2 && end; i++)
		end = memrchr(name, ':', end - name);
	return end && length && (size_t)(end - name) > length && *(end - length - 1) == ' ' &&
	       !memcmp(end - length, file, length);
}

/*
 * Nothing in the file says whether its lines are shifted. But most tables begin at the start of
 * their function, and a shifted one cannot begin before LINE_SHIFT. Those of newer V8 begin after
 * the prologue, and are known to be shifted.
 */
static bool lines_unshift(struct jitdump_parser *parser, struct line_list *lines)
{
	parser->has_plain_lines |= lines->items[0].offset < LINE_SHIFT;
	parser->has_shifted_lines |= lines->items[0].offset == LINE_SHIFT;
	if (parser->has_plain_lines)
		return true;
	array_for_each(line, lines)
		line->offset -= LINE_SHIFT;
	return parser->has_shifted_lines || parser->is_v8;
}

/* Returns false unless the waiting record of lines fits the function at @address in every way. */
static bool lines_parse(struct jitdump_parser *parser, uint64_t address,
			const struct jit_function *function, struct line_list *lines)
{
	struct cursor c = { .data = parser->lines.items, .size = parser->lines.count };
	uint64_t start = cursor_uint(&c, 8), count = cursor_uint(&c, 8);
	struct jit_line last = { .file = "" };

	if (c.failed || start != address || !count)
		return false;
	while (count--) {
		uint64_t offset = cursor_uint(&c, 8) - address;
		int32_t line = (int32_t)cursor_sint(&c, 4);

		cursor_take(&c, 4); /* a column or a discriminator, depending on the writer */

		const char *file = string_take(&c);

		if (c.failed || offset > UINT32_MAX || offset < last.offset)
			return false;
		if (!strcmp(file, SAME_FILE) || !strcmp(file, last.file))
			file = last.file;
		last = (struct jit_line){ offset, MAX(line, 0), file };
		array_append(lines, last);
	}
	return (!parser->is_v8 || v8_lines_are_right(function->name, lines->items[0].file)) &&
	       lines_unshift(parser, lines) &&
	       lines->items[lines->count - 1].offset <= function->size;
}

/*
 * The table's pointers assume that it follows the code, aligned to 8 bytes. The specification puts
 * .eh_frame_hdr before .eh_frame, but perf and the writers put it after.
 */
static struct span eh_frame_find(const struct jitdump_parser *parser, uint64_t code_size)
{
	struct cursor c = { .data = parser->table.items, .size = parser->table.count };
	uint64_t size = cursor_uint(&c, 8), header_size = cursor_uint(&c, 8);

	cursor_take(&c, 8); /* how much of it the process has mapped */

	const uint8_t *data = cursor_take(&c, size);

	if (c.failed || header_size >= size)
		return (struct span){ 0 };

	/* .eh_frame starts with the length of a CIE, which is even. */
	size_t skipped = data[0] == EH_FRAME_HDR_VERSION ? header_size : 0;

	return (struct span){ data + skipped, size - header_size, roundup(code_size, 8) + skipped };
}

static bool is_known(const struct jitdump_parser *parser, const struct jit_load *load)
{
	const struct jit_load *last = jit_timeline_find(parser->timeline, load->start, UINT64_MAX);

	return last && (last->time > load->time ||
			(last->time == load->time && last->index == load->index));
}

static void load_add(struct jitdump_parser *parser, const struct jit_load *load)
{
	parser->last_time = MAX(parser->last_time, load->time);
	parser->first_time = MIN(parser->first_time, load->time);
	jit_timeline_add(parser->timeline, load);
}

/* Returns false if the record is damaged. */
static bool load_parse(struct jitdump_parser *parser, struct record *record)
{
	struct cursor *c = &record->body;
	uint32_t pid = cursor_uint(c, 4);

	cursor_take(c, 12); /* the thread, and an address that LLVM leaves 0 */

	uint64_t start = cursor_uint(c, 8), size = cursor_uint(c, 8), index = cursor_uint(c, 8);
	struct jit_load load = { start, start + size, record->time, .index = index };

	if (c->failed || size >= record->size - LOAD_HEADER_SIZE || load.end < start)
		return false;
	/* A forked child may write to its parent's file, but has its own memory. */
	if (pid && pid != parser->pid)
		return !parser->is_lost;

	bool is_new = !is_known(parser, &load);

	/* Writers number their loads, so the numbers show whether any was lost in the damage. */
	if (take_replacing(parser->is_lost, false) && is_new && index != parser->last_index + 1)
		jitdump_timeline_interrupt(parser->timeline, parser->last_time);
	if (!is_new)
		return true;
	parser->last_index = index;
	if (!size)
		return true;

	size_t room = MIN(record->size - LOAD_HEADER_SIZE - size, JITDUMP_MAX_NAME_LENGTH);
	scoped_free char *name = allocated(strndup((const char *)c->data + c->pos, room));
	scoped_free struct line_list lines = { 0 };
	struct jit_function model = { .owner = parser->owner,
				      .size = size,
				      .name = name,
				      .eh_frame = eh_frame_find(parser, size),
				      .arch = parser->arch };

	/*
	 * Code without a table is unwound by its instructions. Those are read from the process,
	 * unless the JIT reuses its memory. They follow the name, and padding may follow them.
	 */
	if (parser->timeline->has_reuse && !model.eh_frame.size && strlen(name) < room &&
	    cursor_take(c, strlen(name) + 1))
		model.code = cursor_take(c, size);
	if (lines_parse(parser, start, &model, &lines)) {
		model.lines = lines.items;
		model.line_count = lines.count;
	}
	load.function = *name ? jit_function_new(&model) : NULL;
	load_add(parser, &load);
	return true;
}

static bool move_parse(struct jitdump_parser *parser, struct record *record)
{
	struct cursor *c = &record->body;
	uint32_t pid = cursor_uint(c, 4);

	cursor_take(c, 12);

	uint64_t from = cursor_uint(c, 8), to = cursor_uint(c, 8), size = cursor_uint(c, 8);
	struct jit_load load = { to, to + size, record->time, .index = cursor_uint(c, 8) };

	if (c->failed || load.end < to)
		return false;
	if ((pid && pid != parser->pid) || !size || is_known(parser, &load))
		return true;

	const struct jit_load *old = jit_timeline_find(parser->timeline, from, UINT64_MAX);

	/* If the old code is not known, the move still ends whatever was at the new address. */
	if (old && old->function && old->start == from && old->index == load.index &&
	    old->function->size == size) {
		load.function = jit_function_ref(old->function);
		load_add(parser,
			 &(struct jit_load){ from, from + size, load.time, .index = load.index });
	}
	load_add(parser, &load);
	return true;
}

/* Returns how much of a record must have been read before it is parsed. */
static size_t size_needed(const struct record *record)
{
	if (record->size <= JITDUMP_MAX_RECORD_SIZE)
		return record->size;
	return record->type == RECORD_LOAD ? LOAD_HEADER_SIZE + JITDUMP_MAX_NAME_LENGTH
					   : RECORD_HEADER_SIZE;
}

static void body_keep(struct bytes *kept, const struct cursor *body)
{
	kept->count = 0;
	if (cursor_left(body))
		bytes_append(kept, body->data + body->pos, cursor_left(body));
}

static bool record_parse(struct jitdump_parser *parser, struct record *record)
{
	bool is_valid = true;

	if (record->type == RECORD_LOAD) {
		is_valid = load_parse(parser, record);
		parser->lines.count = parser->table.count = 0;
	} else if (record->type == RECORD_MOVE) {
		is_valid = move_parse(parser, record);
	} else if (record->type == RECORD_LINES) {
		body_keep(&parser->lines, &record->body);
	} else if (record->type == RECORD_TABLE) {
		body_keep(&parser->table, &record->body);
	}
	parser->is_closed = record->type == RECORD_CLOSE;
	return is_valid;
}

static void damage_skip(struct jitdump_parser *parser)
{
	parser->is_lost = true;
	parser->lines.count = parser->table.count = 0;
	parser->position++;
	if (++parser->damage > JITDUMP_MAX_DAMAGE)
		parser->fault = "is damaged";
}

/* Returns false if @bytes do not hold enough of the next record. */
static bool next_parse(struct jitdump_parser *parser, struct span bytes)
{
	struct cursor c = cursor_at(&bytes, 0);
	struct record record;

	record.type = cursor_uint(&c, 4);
	record.size = cursor_uint(&c, 4);
	record.time = cursor_uint(&c, 8) - parser->clock_offset;
	if (c.failed)
		return false;

	bool is_plausible = record.size >= RECORD_HEADER_SIZE &&
			    record.type < (parser->is_lost ? RECORD_LOAD + 1 : RECORD_TYPE_LIMIT);
	bool is_timely = record.time >= parser->earliest && record.time <= parser->latest;

	if (is_plausible && !is_timely && !parser->last_time && !parser->is_lost) {
		parser->fault = "is older than its process, or does not use CLOCK_MONOTONIC";
		return false;
	}
	if (is_plausible && is_timely) {
		if (bytes.size < size_needed(&record))
			return false;
		record.body = c;
		record.body.size = size_needed(&record);
		if (record_parse(parser, &record)) {
			parser->position += record.size;
			return true;
		}
	}
	damage_skip(parser);
	return true;
}

void jitdump_parse(struct jitdump_parser *parser, struct span bytes)
{
	bytes.address = parser->position;
	if (!parser->position && !parser->fault)
		header_parse(parser, bytes);
	while (parser->position && !parser->fault &&
	       next_parse(parser, span_from(&bytes, parser->position)))
		;
}

bool jitdump_parser_is_at_end(const struct jitdump_parser *parser, uint64_t size)
{
	return size && parser->position == size && !parser->fault && !parser->is_lost &&
	       !parser->lines.count && !parser->table.count;
}
