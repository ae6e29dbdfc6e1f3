#include "daemon/cli/session/session_options.h"

#include "daemon/base/error.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/debug_dir_option.h"
#include "daemon/cli/output/profile_save.h"

#define OPTIONS_TYPE struct session_options

static struct capture_options *scope_set(const struct option_use *use, enum scope scope)
{
	struct session_options *options = use->field;

	options->capture.scope = scope;
	options->scopes |= 1u << scope;
	return &options->capture;
}

static int pids_parse(const struct option_use *use)
{
	return option_check(use, pid_list_parse(use->value, &scope_set(use, SCOPE_PROCESSES)->ids));
}

static int tids_parse(const struct option_use *use)
{
	return option_check(use, pid_list_parse(use->value, &scope_set(use, SCOPE_THREADS)->ids));
}

static int cgroup_parse(const struct option_use *use)
{
	struct capture_options *capture = scope_set(use, SCOPE_CGROUP);

	if (capture->cgroup)
		return error_set(EINVAL,
				 "--cgroup is given twice; give one cgroup that holds both");
	capture->cgroup = use->value;
	return 0;
}

static int all_parse(const struct option_use *use)
{
	scope_set(use, SCOPE_ALL);
	return 0;
}

const struct option_spec session_target_options[] = {
	{ .heading = "Target" },
	{ "user", 0, "NAME", "run COMMAND as this user", SETS_TEXT(user) },
	{ "pid", 'p', "PID[,PID]", "running processes, with their threads and children",
	  .parse = pids_parse, .accepted = "process ids, such as 1234,1240" },
	{ "tid", 't', "TID[,TID]", "running threads, without their children", .parse = tids_parse,
	  .accepted = "thread ids, such as 1234,1240" },
	{ "cgroup", 0, "PATH", "a version 2 cgroup, and those below it", .parse = cgroup_parse },
	{ "all", 'a', NULL, "the whole machine", .parse = all_parse },
	{ 0 },
};

const struct option_spec session_time_options[] = {
	{ "duration", 'd', "TIME", "stop after this long (10, 500ms, 1h30m), and end COMMAND",
	  SETS_DURATION(duration, 1, UINT64_MAX),
	  .accepted = "a time above 0, such as 10, 0.5 or 2min" },
	{ "delay", 0, "TIME", "wait this long before the first sample",
	  SETS_DURATION(delay, 0, UINT64_MAX), .accepted = "a time such as 10, 0.5 or 2min" },
	{ 0 },
};

const struct option_spec session_output_options[] = {
	{ .heading = "Output" },
	{ "output", 'o', "FILE", "where the profile goes; FILE.html is a flame graph",
	  DEFAULT_PROFILE_PATH, SETS_FILE(output) },
	{ "no-lines", 0, NULL, "leave out files, lines and inlined functions",
	  SETS_FALSE(naming.lines) },
	{ INCLUDES(debug_dir_option, naming.debug_dirs, struct debug_dirs *) },
	{ 0 },
};

void session_options_init(struct session_options *options)
{
	*options = (struct session_options){
		.capture = { .max_stack = DEFAULT_MAX_STACK,
			     .kernel_frames = true,
			     .runtimes = true },
		.output = DEFAULT_PROFILE_PATH,
		.naming.lines = true,
	};
	event_parse("cpu-clock", &options->capture.event);
}

void session_options_deinit(struct session_options *options)
{
	free(options->capture.ids.items);
	free(options->capture.registers.items);
	debug_dirs_free(options->naming.debug_dirs);
}

static int target_finish(struct session_options *options, char **operands)
{
	if (*operands) {
		options->command = operands;
		options->scopes |= 1u << SCOPE_COMMAND;
	}
	if (!options->scopes)
		return error_set(EINVAL,
				 "nothing to profile; give `-- COMMAND`, -p, -t, --cgroup or -a");
	if (__builtin_popcount(options->scopes) > 1)
		return error_set(
			EINVAL,
			"more than one kind of target; give one of `-- COMMAND`, -p, -t, --cgroup and -a (-d sets a time)");
	if (options->user && !options->command)
		return error_set(
			EINVAL,
			"--user says who runs a command, but there is none; add `-- COMMAND`, or leave --user out");
	return 0;
}

int session_options_parse(struct session_options *options, const struct command *command, int argc,
			  char **argv, void *whole)
{
	session_options_init(options);
	options->own_command = command_whole_argv(command, argv);

	int first_operand = command_parse(command, argc, argv, whole);

	return first_operand < 0 ? first_operand : target_finish(options, argv + first_operand);
}
