#include "daemon/cli/output/profile_save.h"

#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/formats/profile_read.h"

#define MAX_EXTENSION_LENGTH 32

int profile_save(const struct output_file *output, const struct profile *profile)
{
	const char *path = output->path;
	struct output content = { .profile = profile,
				  .format = output_format_of_path(path, "pprof"),
				  .path = path,
				  .page.title = basename(path) };
	int r = output_file_write(output, output_write, &content);

	if (r == 0)
		return 0;

	/* The rescue may leave a message of its own, so the cause is copied first. */
	scoped_free char *cause = string_format("%s", error_message(r));
	scoped_free char *rescued = profile_rescue(profile);

	if (rescued)
		return error_set(r, "cannot write %s: %s; the profile is in %s instead", path,
				 cause, rescued);
	return error_set(r, "cannot write %s: %s; free some space, or choose another file with -o",
			 path, cause);
}

struct profile *earlier_profile_read(const struct output_file *output)
{
	scoped_fd fd = output_file_read_earlier(output);
	struct profile *profile = NULL;

	return fd >= 0 && profile_read(fd, &profile) == 0 ? profile : NULL;
}

static int bytes_copy(const void *source, int fd)
{
	ssize_t count;

	while ((count = sendfile(fd, *(const int *)source, NULL, INT_MAX)) > 0)
		;
	return count < 0 ? -errno : 0;
}

int earlier_file_rescue(const struct output_file *output)
{
	struct stat file;

	if (!output->name || !output_file_stat(output, &file) || !file.st_size)
		return 0;

	scoped(profile_drop) struct profile *earlier = earlier_profile_read(output);

	if (earlier && !intern_count(&earlier->samples))
		return 0;

	const char *extension = strchrnul(output->name, '.');

	if (strlen(extension) > MAX_EXTENSION_LENGTH)
		extension = "";

	scoped_fd fd = output_file_read_earlier(output);
	scoped_free char *copy = fd < 0 ? NULL : output_file_rescue(extension, bytes_copy, &fd);

	if (!copy)
		return error_set(
			EIO,
			"this run has no samples, and the earlier %s cannot be copied to $TMPDIR, so it is kept; remove it, or choose another file with %s",
			output->path, output->flag);
	log_warning("this run has no samples; what was in %s is now in %s", output->path, copy);
	return 0;
}

char *profile_rescue(const struct profile *profile)
{
	struct output content = { .profile = profile, .format = output_format_named("pprof") };

	return output_file_rescue(".pb.gz", output_write, &content);
}

void next_step_print(const char *path, const char *report_options)
{
	const struct output_format *format = output_format_of_path(path, "pprof");
	/* A name that starts with a dash would be taken for an option. */
	scoped_free char *operand = string_format("%s%s", *path == '-' ? "./" : "", path);
	scoped_free char *word = text_shell_word(operand);

	if (format->viewer)
		fprintf(stderr, "\nNext: open %s in %s\n", word, format->viewer);
	else if (format->is_readable && strcmp(path, "-") != 0)
		fprintf(stderr, "\nNext: unspool report %s %s\n", report_options, word);
}
