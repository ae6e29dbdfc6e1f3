#include "daemon/record/sample_lines.h"

#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/record/frame_names.h"
#include "daemon/record/marker.h"
#include "daemon/record/window_profile.h"
#include "daemon/sources/registers/snapshot.h"

#define WRITE_INTERVAL (SECOND / 4)
/* Past this, the lines are written without waiting for the end of the drain. */
#define MAX_PENDING_BYTES (32 << 20)

/* A line that lacks only its names. */
struct pending_line {
	uint64_t time;
	int32_t pid, tid;
	uint32_t cpu;
	uint32_t function; /* an id in `names` */
	uint32_t stack;
	struct snapshot snapshot; /* `vectors`, if it has them, is a copy */
};

struct sample_lines {
	struct sink sink;
	FILE *file;
	const struct source *source;
	const struct stack_table *table;

	ARRAY(struct pending_line) pending;
	size_t pending_bytes;
	uint64_t last_write;

	struct symbolize_options naming;
	struct frame_names names;
	ARRAY(char *) quoted_names; /* as JSON strings, for each frame of `table` */
};

static char *json_quoted(const char *text)
{
	char *quoted;
	size_t size;
	FILE *memory = allocated(open_memstream(&quoted, &size));

	json_string_write(memory, text);
	fclose(memory);
	return allocated(quoted);
}

static void new_frames_name(struct sample_lines *lines)
{
	size_t first = lines->quoted_names.count;
	size_t count = intern_count(&lines->table->frames) - first;
	const struct frame *frames = frame_table_array(&lines->table->frames) + first;
	scoped_free uint32_t *ids = new_array(uint32_t, count);

	/* All are added first, so that one pass names them all. */
	for (size_t i = 0; i < count; i++) {
		if (!frame_is_marker(&frames[i]))
			ids[i] = frame_names_add(&lines->names, frames[i]);
	}
	for (size_t i = 0; i < count; i++) {
		scoped_free char *marker =
			frame_is_marker(&frames[i]) ? marker_name(&frames[i]) : NULL;
		const char *name =
			marker ? marker : frame_name(&lines->names, ids[i], &lines->naming);

		array_append(&lines->quoted_names, json_quoted(name));
	}
}

static void registers_write(FILE *file, const struct snapshot *snapshot,
			    const struct register_list *registers)
{
	char text[REGISTER_TEXT_SIZE];

	array_for_each(wanted, registers) {
		const char *comma = wanted == registers->items ? "" : ",";

		if (snapshot_text(snapshot, wanted, text))
			fprintf(file, "%s\"%s\":\"%s\"", comma, wanted->name, text);
		else
			fprintf(file, "%s\"%s\":null", comma, wanted->name);
	}
}

static void line_write(struct sample_lines *lines, const struct pending_line *line)
{
	struct stored_stack stack = stack_table_get(lines->table, line->stack);
	FILE *file = lines->file;

	fprintf(file,
		SAMPLE_LINE_START "%" PRIu64 ",\"pid\":%" PRId32 ",\"tid\":%" PRId32
				  ",\"cpu\":%" PRIu32 ",\"mode\":\"%s\",\"ip\":\"0x%" PRIx64
				  "\",\"function\":",
		line->time, line->pid, line->tid, line->cpu,
		snapshot_is_user_mode(&line->snapshot) ? "user" : "kernel",
		snapshot_ip(&line->snapshot));
	json_string_write(file, frame_name(&lines->names, line->function, &lines->naming));
	fputs(",\"regs\":{", file);
	registers_write(file, &line->snapshot, lines->source->registers);
	fputs("},\"stack\":[", file);
	fputs_unlocked(lines->quoted_names.items[stack.leaf], file);
	for (size_t i = 0; i < stack.caller_count; i++) {
		putc_unlocked(',', file);
		fputs_unlocked(lines->quoted_names.items[stack.callers[i]], file);
	}
	fputs("]}\n", file);
}

static void pending_clear(struct sample_lines *lines)
{
	array_for_each(line, &lines->pending)
		free((void *)line->snapshot.vectors);
	lines->pending.count = lines->pending_bytes = 0;
}

static void pending_write(struct sample_lines *lines)
{
	if (!lines->pending.count)
		return;
	new_frames_name(lines);
	array_for_each(line, &lines->pending) {
		if (!ferror(lines->file))
			line_write(lines, line);
	}
	fflush(lines->file);
	pending_clear(lines);
}

/*
 * The frame of the interrupted instruction. The stack does not start with it if kernel frames are
 * left out, or if the process's mappings are unknown.
 */
static struct frame interrupted_frame(const struct sample *sample, const struct frame *leaf)
{
	bool is_user_mode = snapshot_is_user_mode(sample->interrupted);
	uint64_t ip = snapshot_ip(sample->interrupted);

	if (!frame_is_marker(leaf) && (is_user_mode || sample->frame_count))
		return *leaf;
	if (is_user_mode)
		return (struct frame){ .address = ip, .kind = FRAME_NATIVE };
	return (struct frame){ ip, sample->source->kernel, FRAME_KERNEL };
}

static void sample_lines_add(struct sink *sink, const struct sample *sample,
			     const struct stack_ref *stack)
{
	struct sample_lines *lines = (struct sample_lines *)sink;

	if (ferror(lines->file))
		return;

	struct pending_line *line = array_extend(&lines->pending, 1);

	*line = (struct pending_line){
		.time = sample->time,
		.pid = sample->task.pid,
		.tid = sample->task.tid,
		.cpu = sample->cpu,
		.function = frame_names_add(&lines->names, interrupted_frame(sample, stack->leaf)),
		.stack = stack->id,
		.snapshot = *sample->interrupted,
	};
	lines->table = stack->table;
	lines->pending_bytes += sizeof(*line);
	if (line->snapshot.vectors) {
		size_t size = vector_shape_bytes(line->snapshot.shape);

		line->snapshot.vectors =
			memcpy(allocated(malloc(size)), line->snapshot.vectors, size);
		lines->pending_bytes += size;
	}
	if (lines->pending_bytes > MAX_PENDING_BYTES)
		pending_write(lines);
}

static void sample_lines_end_drain(struct sink *sink, bool is_last)
{
	struct sample_lines *lines = (struct sample_lines *)sink;
	uint64_t now = monotonic_now();

	if (!is_last && now - lines->last_write < WRITE_INTERVAL)
		return;
	pending_write(lines);
	lines->last_write = now;
}

struct sink *sample_lines_new(FILE *file, struct source *source, struct debug_dirs *debug_dirs)
{
	struct sample_lines *lines = new_object(struct sample_lines);

	lines->sink = (struct sink){ sample_lines_add, sample_lines_end_drain };
	lines->file = file;
	lines->source = source;
	lines->naming = (struct symbolize_options){ .offline = true,
						    .debug_dirs = debug_dirs,
						    .kernel = source->kernel_names };
	return &lines->sink;
}

void sample_lines_free(struct sink *sink)
{
	struct sample_lines *lines = (struct sample_lines *)sink;

	if (!lines)
		return;
	pending_clear(lines);
	free(lines->pending.items);
	frame_names_deinit(&lines->names);
	array_for_each(name, &lines->quoted_names)
		free(*name);
	free(lines->quoted_names.items);
	free(lines);
}
