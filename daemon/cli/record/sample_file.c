#include "daemon/cli/record/sample_file.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/memory.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/output_format.h"

static bool suggests_other_format(const char *path)
{
	const char *extension = strrchr(path, '.') ?: "";

	if (!strcasecmp(extension, ".jsonl") || !strcasecmp(extension, ".json") ||
	    !strcasecmp(extension, ".ndjson"))
		return false;
	/* The extension of the top table is .txt, which suits any text. */
	return output_name_is_foreign(path) ||
	       output_format_of_path(path, "top") != output_format_named("top");
}

int sample_file_open(struct sample_file *file, const char *path, struct session *session)
{
	if (!path)
		return 0;
	file->path = path;

	int r = output_file_open(&file->output, path, "--samples");

	if (r < 0)
		return r;
	file->output.is_private = true;
	if (output_files_collide(&file->output, &session->output))
		return error_set(
			EINVAL,
			"the samples and the profile would both go to %s; give --samples and -o different files",
			path);
	if (suggests_other_format(path))
		return error_set(
			EINVAL,
			"--samples writes only lines of JSON, which %s does not suggest; end it in .jsonl",
			path);
	return session_claim_output(session, &file->output);
}

int sample_file_start(struct sample_file *file)
{
	if (!file->path)
		return 0;

	struct stat earlier;
	int fd = output_file_start(&file->output, &file->temporary);

	if (fd < 0)
		return error_set(fd, "cannot write %s: %m; choose another file with --samples",
				 file->path);
	file->stream = allocated(fdopen(fd, "w"));
	if (!output_file_stat(&file->output, &earlier) || !earlier.st_size)
		sample_file_publish(file);
	return 0;
}

void sample_file_publish(struct sample_file *file)
{
	if (!file->publish_error)
		file->publish_error = output_file_publish(&file->output, &file->temporary);
}

int sample_file_finish(struct sample_file *file, bool keep_earlier)
{
	if (!file->stream || (keep_earlier && file->temporary))
		return 0;
	sample_file_publish(file);
	if (file->publish_error) {
		scoped_free char *temporary = take(file->temporary);

		return error_set(file->publish_error,
				 "cannot replace %s: %m; the samples are beside it, in %s",
				 file->path, temporary);
	}

	bool failed = ferror(file->stream);

	if (fclose(take(file->stream)) || failed)
		return error_set(
			EIO,
			"%s lacks its last samples, as writing failed; free some space, or choose another file with --samples (the profile has them all)",
			file->path);
	return 0;
}

void sample_file_close(struct sample_file *file)
{
	file_drop(&file->stream);
	output_file_discard(&file->output, &file->temporary);
	if (file->path)
		output_file_close(&file->output);
}
