#include "daemon/cli/sample_file.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"

int sample_file_open(struct sample_file *file, const char *path, const struct output_file *profile)
{
	if (!path)
		return 0;
	file->path = path;

	int r = output_file_open(&file->output, path, "--samples");

	if (r == 0 && output_files_collide(&file->output, profile))
		return log_error(
			EINVAL,
			"the samples and the profile would both go to %s; give --samples and -o different files",
			path);
	return r;
}

int sample_file_start(struct sample_file *file)
{
	if (!file->path)
		return 0;

	file->output.is_private = true;

	int fd = output_file_start(&file->output, &file->temporary);

	if (fd < 0)
		return log_error(fd, "cannot write %s: %m; choose another file with --samples",
				 file->path);
	file->stream = allocated(fdopen(fd, "w"));
	return output_file_publish(&file->output, &file->temporary);
}

int sample_file_finish(struct sample_file *file)
{
	if (!file->stream)
		return 0;

	bool failed = ferror(file->stream);

	if (fclose(take(file->stream)) || failed)
		return log_error(
			EIO,
			"%s lacks its last samples, as writing failed; free some space, or choose another file with --samples (the profile has them all)",
			file->path);
	return 0;
}

void sample_file_close(struct sample_file *file)
{
	file_drop(&file->stream);
	if (file->path)
		output_file_close(&file->output);
}
