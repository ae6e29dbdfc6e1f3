/* The command line of `unspool report`. */
#pragma once

#include "daemon/base/log.h"
#include "daemon/base/options.h"
#include "daemon/base/parse_time.h"
#include "daemon/cli/annotate/source_pane.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/cli/report/compare_options.h"
#include "daemon/profile/filter.h"

/* The inputs for one side of a comparison, or for all of a plain report. */
struct report_sources {
	ARRAY(const char *) paths;
	struct time_range_text range;	       /* as it was typed */
	uint64_t since, until;		       /* 0 and UINT64_MAX if not given */
	bool since_is_offset, until_is_offset; /* it counts from the start of the input */
};

struct pattern_texts {
	const char **items;
	size_t count, capacity;
};

struct report_options {
	struct report_sources current, base;
	bool normalize, relative;
	struct compare_options compare;
	struct debug_dirs *debug_dirs;

	const char *sample_type;
	struct filter filter;
	struct pattern_texts patterns[PATTERN_ROLES]; /* as they were typed */
	ARRAY(const char *) group_keys;		      /* the first becomes the root of each stack */
	char *note; /* the options that select samples, for the report's heading */

	const char *output, *title;
	const struct output_format *format;
	bool shows_interpreter, shows_idle, shows_wakers;
	bool has_source;
	struct code_options code;
	bool has_rows; /* --limit was given */
	struct top_options top;
};

extern const struct option_spec report_option_table[];

int report_options_parse(struct report_options *options, int argc, char **argv);
void report_options_deinit(struct report_options *options);

static inline bool sources_have_range(const struct report_sources *sources)
{
	return sources->since || sources->until != UINT64_MAX;
}

static inline bool report_is_page_of_difference(const struct report_options *options)
{
	return options->base.paths.count && !strcmp(options->format->name, "html");
}

/* Tells whether --sample-type must keep the counts of samples too, by which noise is judged. */
static inline bool report_keeps_counts(const struct report_options *options)
{
	return options->format->has_rows || options->compare.has_threshold ||
	       report_is_page_of_difference(options);
}

/*
 * Tells whether remarks that are not warnings are wanted. Folded text has no heading to hold them,
 * so they go to stderr, and only if that is a terminal: scripts expect just warnings there.
 */
static inline bool report_shows_remarks(const struct report_options *options)
{
	return options->format->has_notices || (isatty(STDERR_FILENO) && !log_is_quiet());
}
