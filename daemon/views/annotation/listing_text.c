#include "daemon/views/annotation/listing_text.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/views/value_text.h"

#define SHARE_WIDTH 7

struct writer {
	FILE *file;
	const char *unit;
	int64_t whole; /* the function's total */
	int value_width, number_width;
};

static double share(int64_t value, int64_t whole)
{
	return whole ? 100 * (double)value / (double)whole : 0;
}

static void value_write(const struct writer *writer, int64_t value)
{
	char text[VALUE_TEXT_SIZE];

	if (value)
		fprintf(writer->file, "%*s %*.2f%%  ", writer->value_width,
			value_text(writer->unit, value, text), SHARE_WIDTH - 1,
			share(value, writer->whole));
	else
		fprintf(writer->file, "%*s %*s  ", writer->value_width, ".", SHARE_WIDTH, ".");
}

static int number_format(const struct listing_row *row, char text[VALUE_TEXT_SIZE])
{
	*text = '\0';
	if (row->kind == ROW_INSTRUCTION)
		return snprintf(text, VALUE_TEXT_SIZE, "%" PRIx64 ":", row->number);
	return row->kind == ROW_LINE && row->number
		       ? snprintf(text, VALUE_TEXT_SIZE, "%" PRIu64, row->number)
		       : 0;
}

/* Writes a heading, and fits the column of numbers to the rows up to the next. */
static void heading_write(struct writer *writer, const struct listing_row *row,
			  const struct listing_row *end)
{
	char text[VALUE_TEXT_SIZE];
	const char *title = "line";

	fprintf(writer->file, "\n%s\n", row->text);
	if (++row == end || row->kind == ROW_HEADING)
		return;
	writer->number_width = 0;
	for (; row < end && row->kind != ROW_HEADING; row++) {
		title = row->kind == ROW_INSTRUCTION ? "address" : title;
		writer->number_width = MAX(writer->number_width, number_format(row, text));
	}
	writer->number_width = MAX(writer->number_width, (int)strlen(title));
	fprintf(writer->file, "%*s %*s  %*s %*s  %*s\n", writer->value_width, "self", SHARE_WIDTH,
		"self%", writer->value_width, "total", SHARE_WIDTH, "total%", writer->number_width,
		title);
}

static char *content_format(const struct listing_row *row)
{
	const char *margin = row->margin.text, *space = *margin ? " " : "";

	if (row->kind == ROW_GAP)
		return string_format("%s%s... %s", margin, space, row->text);
	if (row->kind == ROW_ORIGIN)
		return string_format("%s%s; %s  %s", margin, space, row->place, row->text);
	if (row->kind == ROW_INLINED_LINE)
		return string_format("%*s> %s  %s", 2 * (int)row->depth, "", row->place, row->text);
	return string_format("%s%s%s", margin, space, row->text);
}

static void row_write(const struct writer *writer, const struct listing_row *row)
{
	scoped_free char *content = content_format(row);
	char number[VALUE_TEXT_SIZE];

	if (row->kind == ROW_GAP || row->kind == ROW_ORIGIN) {
		fprintf(writer->file, "%*s", 2 * (writer->value_width + SHARE_WIDTH + 3), "");
	} else {
		value_write(writer, row->cost.self);
		value_write(writer, row->cost.total);
	}
	number_format(row, number);
	text_trim(content);
	fprintf(writer->file, "%*s%s%s\n", writer->number_width, number, *content ? "  " : "",
		content);
}

void listing_text_write(const struct annotator *annotator, const struct annotation *annotation,
			const struct listing_rows *rows, FILE *file)
{
	const struct profile *profile = annotator->stacks->profile;
	struct value_type type = profile->sample_types.items[profile_default_type(profile)];
	struct cost cost = annotation->cost;
	struct writer writer = { file, profile_string(profile, type.unit), cost.total,
				 .value_width = strlen("total") };
	scoped_free char *name =
		text_printable(named_stacks_name(annotator->stacks, annotation->name));
	scoped_free char *type_name = text_printable(profile_string(profile, type.type));
	char self[VALUE_TEXT_SIZE], total[VALUE_TEXT_SIZE], whole[VALUE_TEXT_SIZE];

	fprintf(file, "Function: %s\n%s: %s self (%.2f%%) and %s total (%.2f%%), of %s\n", name,
		type_name, value_text(writer.unit, cost.self, self),
		share(cost.self, annotator->whole), value_text(writer.unit, cost.total, total),
		share(cost.total, annotator->whole),
		value_text(writer.unit, annotator->whole, whole));
	fputs("The shares below are of the function's total\n", file);
	array_for_each(row, rows) {
		size_t width = MAX(strlen(value_text(writer.unit, row->cost.self, self)),
				   strlen(value_text(writer.unit, row->cost.total, total)));

		writer.value_width = MAX(writer.value_width, (int)width);
	}
	array_for_each(row, rows) {
		if (row->kind == ROW_HEADING)
			heading_write(&writer, row, rows->items + rows->count);
		else
			row_write(&writer, row);
	}
}
