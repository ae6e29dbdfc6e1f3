/* The command line of `unspool record`. */
#pragma once

#include "daemon/cli/session/session_options.h"
#include "daemon/record/pipeline.h"

#define DEFAULT_FREQUENCY 99

struct record_options {
	struct session_options session;
	struct pipeline_options pipeline;
	const char *samples; /* the path that --samples gave, or NULL */
	bool period_is_time; /* the value of -c had a unit */
	bool wall, memory;
	const char *event;  /* as -e gave it, or NULL */
	const char *weight; /* as --weight gave it, or NULL */
	struct probe *probe;
};

extern const struct option_spec record_option_table[];

/* Whether or not this fails, @options is then ready for record_options_deinit(). */
int record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);

/* Looks up the probe that the options name, if any, and makes it the event. */
int record_options_find_probe(struct record_options *options);
