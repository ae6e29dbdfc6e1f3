/* The options that `record` and `spe record` share: what to profile, when, and where it goes. */
#pragma once

#include "daemon/cli/command.h"
#include "daemon/sources/options.h"
#include "daemon/symbols/symbolize_options.h"

/* The forms of a recording command, for its help. */
#define SESSION_USAGE(command)                                                                     \
	command " [OPTION]... [--user NAME] -- COMMAND...\n" command                               \
		" [OPTION]... (-p PID[,PID] | -t TID[,TID] | --cgroup PATH | -a)"

struct session_options {
	struct capture_options capture;
	unsigned int scopes; /* a bit for each kind of target that an option gave */
	char **command;	     /* NULL unless the target is a command */
	const char *user;
	uint64_t duration, delay; /* in nanoseconds; 0 for none */
	const char *output;
	struct symbolize_options naming;
	char **own_command; /* the whole command line of unspool itself */
};

/* Rows for a command's table to include. Their offsets are those of struct session_options. */
extern const struct option_spec session_target_options[];
extern const struct option_spec session_time_options[];
extern const struct option_spec session_output_options[];

void session_options_init(struct session_options *options);
void session_options_deinit(struct session_options *options);

/*
 * Parses the command line of @command, and checks that it gives exactly one target. @options is a
 * member of @whole, which is the structure that the command's table fills. Whether or not this
 * fails, @options is then ready for session_options_deinit().
 */
int session_options_parse(struct session_options *options, const struct command *command, int argc,
			  char **argv, void *whole);
