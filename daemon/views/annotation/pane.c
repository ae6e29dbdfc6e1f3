#include "daemon/views/annotation/pane.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/json.h"
#include "daemon/views/annotation/blocks.h"
#include "daemon/views/annotation/count.h"
#include "daemon/views/annotation/listing.h"

/* The functions with the most self time come first, and then those with the most in total. */
#define BY_SELF_COUNT 40
#define FUNCTION_COUNT 60
/* These bound each of a function's two listings, and all listings together. */
#define MAX_ROWS 10000
#define MAX_PAGE_ROWS 100000

/* The compiler does not track files that .incbin reads, so the Makefile lists them. */
#define EMBED(symbol, name)                                                                        \
	extern const char symbol[];                                                                \
	__asm__(".pushsection .rodata\n.balign 8\n" #symbol                                        \
		":\n.incbin \"daemon/views/assets/" name "\"\n.byte 0\n.popsection")

EMBED(pane_style, "code.css");
EMBED(pane_script, "code.js");

static void hottest_add(struct annotator *annotator)
{
	size_t count = intern_count(&annotator->stacks->names);
	scoped_free struct cost *costs = function_costs(annotator->stacks);

	for (size_t turn = 0; turn < FUNCTION_COUNT + BY_SELF_COUNT; turn++) {
		uint64_t most = 0;
		size_t best = 0;

		for (size_t id = 0; id < count; id++) {
			uint64_t size =
				value_size(turn < BY_SELF_COUNT ? costs[id].self : costs[id].total);

			best = size > most ? id : best;
			most = MAX(most, size);
		}
		if (most && annotator->annotations.count < FUNCTION_COUNT) {
			annotator_add(annotator, best);
			costs[best] = (struct cost){ 0 };
		}
	}
}

/* code.js describes a row's members. */
static void row_write(const struct listing_row *row, FILE *file)
{
	fprintf(file, "[%d,[", row->kind);
	for (size_t i = 0; i < row->frames.count; i++)
		fprintf(file, "%s%" PRIu32, i ? "," : "", row->frames.items[i]);
	fprintf(file, "],%" PRIu32 ",%" PRIu32 ",", row->line, row->depth);
	fprintf(file, "\"%.0" PRIx64 "\",\"%.0" PRIx64 "\",",
		row->kind == ROW_INSTRUCTION ? row->number : 0, row->target);
	json_string_write(file, row->margin.text);
	putc(',', file);
	json_string_write(file, row->place ?: "");
	putc(',', file);
	json_string_write(file, row->text);
	putc(']', file);
}

static void rows_write(const char *key, const struct listing_rows *rows,
		       struct annotation *annotation, size_t *room, FILE *file)
{
	size_t count = MIN(rows->count, MIN(*room, MAX_ROWS));

	fprintf(file, ",\"%s\":[", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "", file);
		row_write(&rows->items[i], file);
	}
	putc(']', file);
	*room -= count;
	if (count < rows->count)
		annotation_remark(
			annotation,
			"the page has no room for the end of this listing; `unspool annotate` shows it");
}

static void annotation_write(struct annotator *annotator, struct annotation *annotation,
			     size_t *room, FILE *file)
{
	scoped(listing_rows_deinit) struct listing_rows lines = { 0 }, instructions = { 0 };

	line_rows_add(&lines, annotator, annotation, false);
	instruction_rows_add(&instructions, annotator, annotation, false);
	fputs("{\"name\":", file);
	json_string_write(file, named_stacks_name(annotator->stacks, annotation->name));
	rows_write("lines", &lines, annotation, room, file);
	rows_write("instructions", &instructions, annotation, room, file);
	fputs(",\"remarks\":[", file);
	array_for_each(remark, &annotation->remarks) {
		fputs(remark > annotation->remarks.items ? "," : "", file);
		json_string_write(file, *remark);
	}
	fputs("]}", file);
}

static void data_write(struct annotator *annotator, FILE *file)
{
	size_t room = MAX_PAGE_ROWS;
	const char *separator = "";

	fputs("{\"functions\":[", file);
	array_for_each(annotation, &annotator->annotations) {
		fputs(take_replacing(separator, ",\n"), file);
		annotation_write(annotator, annotation, &room, file);
	}
	fputs("],\"sources\":[", file);
	separator = "";
	array_for_each(source, &annotator->sources) {
		if (!(*source)->found_path)
			continue;
		fputs(take_replacing(separator, ","), file);
		json_string_write(file, (*source)->found_path);
	}
	fputs("]}", file);
}

char *pane_make(struct annotator *annotator)
{
	scoped_free char *data = NULL;
	char *markup = NULL;
	size_t size;
	FILE *file = allocated(open_memstream(&data, &size));

	annotator->lists_all_types = true;
	hottest_add(annotator);
	annotator_count(annotator);
	annotator_disassemble(annotator);
	data_write(annotator, file);
	fclose(file);

	file = allocated(open_memstream(&markup, &size));
	fprintf(file, "<style>\n%s</style>\n<script type=\"application/json\" id=\"code-data\">",
		pane_style);
	/* Without a "<", no text can end the element or start a comment in it. */
	for (const char *at = allocated(data); *at; at++) {
		if (*at == '<')
			fputs("\\u003c", file);
		else
			putc_unlocked(*at, file);
	}
	fprintf(file, "</script>\n<script>\n%s</script>\n", pane_script);
	fclose(file);
	return allocated(markup);
}
