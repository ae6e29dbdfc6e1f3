/* Lists a function's source, with the sampled lines of inlined code below the line of each call. */
#include <sys/param.h>

#include "daemon/profile/kernel_mapping.h"
#include "daemon/profile/language.h"
#include "daemon/views/annotation/blocks.h"
#include "daemon/views/annotation/listing.h"

/* A longer function shows only this many lines on each side of a sampled one. */
#define MAX_WHOLE_LINES 100
#define CONTEXT_LINES 3

struct lister {
	struct listing_rows *rows;
	struct annotator *annotator;
	struct annotation *annotation;
	bool shows_all;
};

static const struct counter *counter_at(const struct lister *lister, size_t index)
{
	return &lister->annotator->counters.items[lister->annotation->lines.items[index]];
}

/* The function's own lines, whose parent is the largest number, come last. */
static int line_compare(const void *left, const void *right, void *context)
{
	const struct counter *counters = context;
	const struct counter_key *a = &counters[*(const uint32_t *)left].key;
	const struct counter_key *b = &counters[*(const uint32_t *)right].key;

	return COMPARE(a->parent, b->parent) ?: COMPARE(a->name, b->name) ?: COMPARE(a->source, b->source) ?: COMPARE(a->line, b->line);
}

static size_t first_child(const struct lister *lister, uint32_t parent)
{
	return first_index_where(i, lister->annotation->lines.count,
				 counter_at(lister, i)->key.parent >= parent);
}

static void inlined_rows_add(const struct lister *lister, size_t index, uint32_t own_line)
{
	const struct annotator *annotator = lister->annotator;
	uint32_t parent = lister->annotation->lines.items[index];

	for (size_t i = first_child(lister, parent);
	     i < lister->annotation->lines.count && counter_at(lister, i)->key.parent == parent;
	     i++) {
		const struct counter *counter = counter_at(lister, i);
		struct listing_row *row = listing_add_source(
			lister->rows, ROW_INLINED_LINE, lister->annotator, lister->annotation,
			counter->key.source, counter->key.line);

		row->cost = counter->cost;
		row->frames = counter->frames;
		row->depth = counter->depth;
		row->line = own_line;
		row->place = place_describe(named_stacks_name(annotator->stacks, counter->key.name),
					    annotator->sources.items[counter->key.source]->path,
					    counter->key.line);
		inlined_rows_add(lister, i, own_line);
	}
}

/* Returns the line at which the function starts, if the profile gives one in this file. */
static uint32_t start_line_find(const struct lister *lister, const struct counter *counter)
{
	const struct named_stacks *stacks = lister->annotator->stacks;
	const struct profile_location *location =
		profile_location(stacks->profile, counter->location);

	for (size_t i = 0; i < location->line_count; i++) {
		uint32_t frame =
			stacks->by_location.items[stacks->starts[counter->location + 1] - 1 - i];
		const struct profile_function *function =
			profile_function(stacks->profile, location->lines[i].function);

		if (named_stacks_frame(stacks, frame)->name == counter->key.name &&
		    (!function->defined_in || function->defined_in == function->file))
			return function->start_line;
	}
	return 0;
}

/* Returns the last line of @source that the function's own blocks have code for, or 0. */
static uint32_t end_line_find(const struct lister *lister, const struct source_file *source)
{
	uint32_t last = 0;

	array_for_each(block, &lister->annotation->blocks) {
		if (block->file != source->code || block->host != lister->annotation->name)
			continue;
		array_for_each(instruction, &block->instructions) {
			const struct profile *profile = block->file->names->profile;
			const struct profile_location *place =
				block_place(block, instruction->place);
			const struct profile_line *line = &place->lines[place->line_count - 1];
			string_id file = profile_function(profile, line->function)->file;

			if (line->line > last &&
			    !strcmp(profile_string(profile, file), source->path))
				last = line->line;
		}
	}
	return last;
}

/* Adds the lines from @from to just before @to, none of which has samples. */
static void plain_rows_add(const struct lister *lister, uint32_t source, uint64_t from, uint64_t to,
			   bool is_whole)
{
	uint64_t count = lister->annotator->sources.items[source]->lines.count;

	to = MIN(to, count + 1);
	for (uint64_t line = from; line < to; line++) {
		if (!is_whole && line == from + CONTEXT_LINES && line + CONTEXT_LINES + 1 < to) {
			listing_add(lister->rows, ROW_GAP, "%zu lines without samples",
				    (size_t)(to - CONTEXT_LINES - line));
			line = to - CONTEXT_LINES;
		}
		listing_add_source(lister->rows, ROW_LINE, lister->annotator, lister->annotation,
				   source, line)
			->line = line;
	}
}

static void heading_add(const struct lister *lister, const struct source_file *source,
			bool names_build)
{
	const char *path = source->found_path ?: *source->path ? source->path : "an unknown file";

	if (names_build && *source->code->build_id)
		listing_add(lister->rows, ROW_HEADING, "Lines of %s, in build %.8s of %s", path,
			    source->code->build_id, source->code->path);
	else
		listing_add(lister->rows, ROW_HEADING, "Lines of %s", path);
}

/* Adds the function's own lines from index @first to just before @end, which are in one file. */
static void file_rows_add(const struct lister *lister, size_t first, size_t end, bool names_build)
{
	uint32_t id = counter_at(lister, first)->key.source;
	const struct source_file *source = lister->annotator->sources.items[id];
	const struct counter *lowest = counter_at(
		lister, first + (!counter_at(lister, first)->key.line && first + 1 < end));
	uint64_t highest = counter_at(lister, end - 1)->key.line;
	/* This also reads the file, which the heading needs for its path. */
	bool has_text = annotator_source_line(lister->annotator, id, 1);
	uint64_t start = start_line_find(lister, lowest);
	uint64_t last = has_text ? end_line_find(lister, source) : 0;
	uint64_t next = start && start <= lowest->key.line
				? start
				: MAX(lowest->key.line, CONTEXT_LINES + 1) - CONTEXT_LINES;

	last = last >= highest ? last : highest + CONTEXT_LINES;

	bool is_whole = lister->shows_all || last - next < MAX_WHOLE_LINES;

	heading_add(lister, source, names_build);
	for (size_t i = first; i < end; i++) {
		const struct counter *counter = counter_at(lister, i);
		uint32_t line = counter->key.line;

		plain_rows_add(lister, id, next, line, is_whole);
		next = line ? (uint64_t)line + 1 : next;

		struct listing_row *row =
			line ? listing_add_source(lister->rows, ROW_LINE, lister->annotator,
						  lister->annotation, id, line)
			     : listing_add(lister->rows, ROW_LINE, "(code that has no line)");

		row->cost = counter->cost;
		row->frames = counter->frames;
		row->line = line;
		inlined_rows_add(lister, i, line);
	}
	if (highest)
		plain_rows_add(lister, id, next, last + 1, is_whole);
}

static const char *lack_explain(const struct code_file *code)
{
	if (language_of_mapping(code->path) == LANGUAGE_JAVA)
		return "the JVM recorded none for this code; run it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";
	if (code_file_is_generated(code))
		return "the profile has none for this function; record it without --no-lines, from a runtime that reports its lines";
	if (is_kernel_mapping(code->path))
		return "no debug data of this kernel was found";
	return "the profile has none for this function, and no debug data of that build was found; compile with -g, or pass the debug file to --debug-dir";
}

void line_rows_add(struct listing_rows *rows, struct annotator *annotator,
		   struct annotation *annotation, bool shows_all)
{
	struct lister lister = { rows, annotator, annotation, shows_all };
	size_t count = annotation->lines.count;
	bool has_lines = false, has_builds = false;

	if (!count)
		return;
	qsort_r(annotation->lines.items, count, sizeof(uint32_t), line_compare,
		annotator->counters.items);

	size_t first = first_child(&lister, NO_PARENT);
	struct source_file **sources = annotator->sources.items;

	for (size_t i = first; i < count; i++) {
		has_lines |= counter_at(&lister, i)->key.line != 0;
		has_builds |= sources[counter_at(&lister, i)->key.source]->code !=
			      sources[counter_at(&lister, first)->key.source]->code;
	}
	if (!has_lines) {
		scoped_free char *text = string_format(
			"no lines: %s",
			lack_explain(sources[counter_at(&lister, first)->key.source]->code));

		annotation_remark(annotation, text);
		return;
	}
	for (size_t end = first + 1; end <= count; end++) {
		if (end < count &&
		    counter_at(&lister, end)->key.source == counter_at(&lister, first)->key.source)
			continue;
		file_rows_add(&lister, first, end, has_builds);
		first = end;
	}
}
