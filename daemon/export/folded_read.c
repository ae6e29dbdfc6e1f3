#include <ctype.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/log.h"
#include "daemon/export/folded.h"

struct slice {
	const char *start, *end;
};

struct parser {
	struct profile *profile;
	uint32_t no_labels;
	struct intern names; /* as they stand in the text */
	ARRAY(uint32_t) locations, stack;
	size_t stacks, with_two_counts;
};

static struct slice trimmed(const char *start, const char *end)
{
	while (start < end && isblank((unsigned char)*start))
		start++;
	while (start < end && isblank((unsigned char)end[-1]))
		end--;
	return (struct slice){ start, end };
}

/* Takes the last word off @line. */
static struct slice word_take(struct slice *line)
{
	struct slice word = { line->end, line->end };

	while (word.start > line->start && !isblank((unsigned char)word.start[-1]))
		word.start--;
	*line = trimmed(line->start, word.start);
	return word;
}

/* Scripts that count in floating point write "12.0". "1.000" might be a thousand. */
static bool count_parse(struct slice word, int64_t *count)
{
	char text[PROFILE_NUMBER_SIZE + 2] = "", *end;

	if (word.end - word.start >= (ssize_t)sizeof(text))
		return false;
	memcpy(text, word.start, word.end - word.start);
	errno = 0;
	*count = strtoll(text, &end, 10);
	if (end == text || errno)
		return false;
	if (!strcmp(end, ".0") || !strcmp(end, ".00"))
		end += strlen(end);
	return end - text == word.end - word.start;
}

static void frame_add(struct parser *parser, struct slice name)
{
	size_t length = name.end - name.start;

	if (!length)
		return;

	uint32_t id = intern_add(&parser->names, name.start, length);

	if (id == parser->locations.count)
		array_append(
			&parser->locations,
			profile_add_marker(parser->profile,
					   profile_add_text(parser->profile, name.start, length)));
	array_append(&parser->stack, parser->locations.items[id]);
}

static int line_parse(struct parser *parser, struct slice line, size_t number, char **error)
{
	if (line.start == line.end)
		return 0;

	bool has_hash = *line.start == '#';
	struct slice word = word_take(&line), rest = line;
	int64_t count, other;
	bool has_count = count_parse(word, &count);

	/* JavaScript's private methods start with a hash too. */
	if (has_hash && (!has_count || isblank((unsigned char)line.start[1])))
		return 0;
	if (!has_count)
		return error_set(error, EBADMSG,
				 "line %zu ends in \"%.*s\", not in a whole number; "
				 "give pprof, or folded text such as \"main;work 12\"",
				 number,
				 (int)(word.end - word.start < 40 ? word.end - word.start : 40),
				 word.start);
	parser->stacks++;
	parser->with_two_counts += count_parse(word_take(&rest), &other) && rest.start < rest.end;

	parser->stack.count = 0;
	for (const char *mark; line.end > line.start; line.end = mark ?: line.start) {
		mark = memrchr(line.start, ';', line.end - line.start);
		frame_add(parser, trimmed(mark ? mark + 1 : line.start, line.end));
		if (parser->stack.count > PROFILE_MAX_DEPTH)
			return error_set(error, E2BIG,
					 "line %zu has more than the limit of %d frames", number,
					 PROFILE_MAX_DEPTH);
	}
	profile_add_sample(parser->profile, parser->no_labels, parser->stack.items,
			   parser->stack.count, &count);
	return 0;
}

static void parser_deinit(struct parser *parser)
{
	profile_free(parser->profile);
	intern_deinit(&parser->names);
	free(parser->locations.items);
	free(parser->stack.items);
}

int folded_parse(const char *text, size_t size, struct profile **ret, char **error)
{
	static const char byte_order_mark[3] = "\xef\xbb\xbf";
	scoped(parser_deinit) struct parser parser = { .profile = profile_new() };
	struct profile *profile = parser.profile;
	const char *end = text + size;
	/* A lone CR ends lines only where there is no LF; elsewhere it is part of a name. */
	char line_end = memchr(text, '\n', size) ? '\n' : '\r';

	parser.no_labels = profile_add_label_set(profile, NULL, 0);
	array_append(&profile->sample_types,
		     (struct value_type){ profile_add_string(profile, "samples"),
					  profile_add_string(profile, "count") });
	for (size_t number = 1; text < end; number++) {
		const char *next = memchr(text, line_end, end - text), *stop = next ?: end;

		/* On any line, as files are joined with cat. */
		if (stop - text >= 3 && !memcmp(text, byte_order_mark, 3))
			text += 3;
		while (stop > text && (isspace((unsigned char)stop[-1]) || stop[-1] == '\x1a'))
			stop--;

		int r = line_parse(&parser, trimmed(text, stop), number, error);

		if (r < 0)
			return r;
		text = next ? next + 1 : end;
	}
	if (parser.stacks > 1 && parser.with_two_counts == parser.stacks)
		log_warning(
			"every folded line ends in two numbers, and the first is read as part of a name; to compare two profiles, give one with --base");
	/* Without a stack it has no type, and so merges with anything. */
	profile->sample_types.count = parser.stacks > 0;
	*ret = take(parser.profile);
	return 0;
}
