/* The command line of `unspool record`, and the parts of it that other recording commands share. */
#pragma once

#include "daemon/cli/arguments.h"
#include "daemon/record/pipeline.h"
#include "daemon/sources/options.h"

#define DEFAULT_FREQUENCY 99

enum {
	OPTION_CGROUP = 256,
	OPTION_DELAY,
	OPTION_MAX_STACK,
	OPTION_NO_KERNEL,
	OPTION_NO_LINES,
	OPTION_REGISTERS,
	OPTION_REGISTER_LABELS,
	OPTION_RING_SIZE,
	OPTION_SAMPLES,
	OPTION_THREADS,
	OPTION_THUMB_FP,
	OPTION_UNWIND,
	OPTION_USER,
	RECORD_OPTION_END, /* other commands number their own from here */
};

/* "+": the command's own options are not ours, even without "--". */
#define RECORDING_SHORT_OPTIONS "+:ac:d:ho:p:t:"

/* clang-format off */
#define RECORDING_OPTIONS \
	{ "all", no_argument, NULL, 'a' }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "count", required_argument, NULL, 'c' }, \
	{ "delay", required_argument, NULL, OPTION_DELAY }, \
	{ "duration", required_argument, NULL, 'd' }, \
	{ "help", no_argument, NULL, 'h' }, \
	{ "no-kernel", no_argument, NULL, OPTION_NO_KERNEL }, \
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "ring-size", required_argument, NULL, OPTION_RING_SIZE }, \
	{ "tid", required_argument, NULL, 't' }, \
	{ "user", required_argument, NULL, OPTION_USER }

#define TARGET_USAGE \
	"Target:\n" \
	"  -- COMMAND...           run it; follow its threads and children\n" \
	"      --user NAME         run the command as this user\n" \
	"  -p, --pid PID[,PID]     running processes, with their threads and children\n" \
	"  -t, --tid TID[,TID]     running threads, and nothing else\n" \
	"      --cgroup PATH       a version 2 cgroup, and those below it\n" \
	"  -a, --all               the whole machine\n"
/* clang-format on */

struct record_options {
	struct capture_options capture;
	struct pipeline_options pipeline;
	char **command; /* NULL unless the scope is a command */
	const char *user;
	const char *output;
	const char *samples;	  /* NULL for none */
	uint64_t duration, delay; /* nanoseconds; 0 for none */
	bool lines;
	bool period_is_time; /* -c had a unit */
	unsigned int scopes; /* a bit for each kind of target that an option gave */
};

/* 0 to go on, 1 if it printed the help or the version, or a negative errno after a message. */
int record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);

/* The steps of that parsing. The second is for options_parse(); @command is what the options left.
 */
void record_options_init(struct record_options *options);
int record_option_parse(void *context, int option);
int record_options_finish(struct record_options *options, char **command);
