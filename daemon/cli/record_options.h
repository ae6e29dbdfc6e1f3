/* The command line of `unspool record`. */
#pragma once

#include "daemon/capture/options.h"

struct record_options {
	struct capture_options capture;
	char **command; /* NULL unless the scope is a command */
	const char *user;
	const char *output;
	const char *samples;	  /* NULL for none */
	uint64_t duration, delay; /* nanoseconds; 0 for none */
	bool lines;
};

/* 0 to go on, 1 if it printed the help or the version, or a negative errno after a message. */
int record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);
