#include "daemon/cli/session/target_files.h"

#include <fcntl.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/record/sample_lines.h"

/* These delimit a file's name within an argument, as in `--input=FILE` and `sh -c 'prog <FILE'`. */
#define SEPARATORS " \t\n=<>;|&()'\""

static bool argument_names(const char *argument, int folder, const struct stat *file)
{
	scoped_free char *copy = allocated(strdup(argument));

	if (*argument && path_is_file(folder, argument, file))
		return true;
	for (char *rest = copy, *word; (word = strtok_r(rest, SEPARATORS, &rest));) {
		if (path_is_file(folder, word, file))
			return true;
	}
	return false;
}

static bool command_uses(char **command, const struct output_file *output, const struct stat *file)
{
	/* The command may be this file, found through PATH. execvp() runs it even without "#!". */
	if ((file->st_mode & S_IXUSR) && !strcmp(*command, output->name))
		return true;
	for (char **argument = command; *argument; argument++) {
		if (argument_names(*argument, AT_FDCWD, file))
			return true;
	}
	return path_is_file(STDIN_FILENO, "", file);
}

static bool process_uses(pid_t pid, const struct stat *file)
{
	scoped_free char *cwd = string_format("/proc/%d/cwd", pid);
	scoped_free char *cmdline = string_format("/proc/%d/cmdline", pid), *argument = NULL;
	scoped_fd folder = open(cwd, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped(file_drop) FILE *arguments = fopen(cmdline, "re");

	for (size_t size = 0; arguments && getdelim(&argument, &size, '\0', arguments) > 0;) {
		if (argument_names(argument, folder, file))
			return true;
	}
	return false;
}

/* An argument may name an earlier output by chance, as in `record -o test -- make test`. */
static bool is_earlier_recording(const struct output_file *output)
{
	scoped_fd fd = output_file_read_earlier(output);
	char head[sizeof(SAMPLE_LINE_START)] = "";

	if (fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 && !strcmp(head, SAMPLE_LINE_START))
		return true;

	scoped(profile_drop) struct profile *profile = earlier_profile_read(output);

	/* Any text whose lines end in numbers reads as folded stacks, but has no start time. */
	return profile && profile->time;
}

int target_files_check(const struct output_file *output, const struct session_options *options)
{
	struct stat file;
	bool is_used = false;

	if (!output->name || !output_file_stat(output, &file) || !file.st_size)
		return 0;
	if (options->command) {
		is_used = command_uses(options->command, output, &file);
	} else {
		array_for_each(pid, &options->capture.ids)
			is_used = is_used || process_uses(*pid, &file);
	}
	if (!is_used || is_earlier_recording(output))
		return 0;
	return error_set(
		EINVAL,
		"will not replace %s: the profiled command uses it; choose another file with %s",
		output->path, output->flag);
}
