/* The command line of `unspool report`. */
#pragma once

#include "daemon/cli/output/output_format.h"
#include "daemon/profile/filter.h"

/* One side of a comparison, or all of a plain report. */
struct report_sources {
	ARRAY(const char *) paths;
	uint64_t since, until; /* 0 and UINT64_MAX if not given */
};

struct pattern_texts {
	const char **items;
	size_t count, capacity;
};

struct report_options {
	struct report_sources current, base;
	bool normalize, relative;

	const char *sample_type;
	struct filter filter;
	struct pattern_texts focus, ignore; /* as they were typed */
	ARRAY(const char *) group_keys;	    /* from the root on */
	char *note;			    /* the options that select, as they would be typed */

	const char *output, *title;
	const struct output_format *format;
	bool has_format, has_rows;
	struct top_options top;
};

/* Returns 1 if it has only printed the help. */
int report_options_parse(struct report_options *options, int argc, char **argv);
void report_options_deinit(struct report_options *options);

static inline bool sources_have_range(const struct report_sources *sources)
{
	return sources->since || sources->until != UINT64_MAX;
}

/* Folded text has no heading, and scripts that read it want stderr free of all but warnings. */
static inline bool has_reader_for_remarks(const struct report_options *options)
{
	return options->format->has_notices || isatty(STDERR_FILENO);
}
