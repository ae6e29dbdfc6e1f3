#include "daemon/cli/profile_save.h"

#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/export/format.h"
#include "daemon/export/profile_read.h"

int profile_save(const struct output_file *output, const char *path, const struct profile *profile)
{
	scoped_free char *error = NULL;
	struct document document = { .profile = profile,
				     .format = format_of_path(path, FORMAT_PPROF),
				     .page.title = basename(path),
				     .error = &error };
	int r = output_file_write(output, document_write, &document);

	if (r == 0)
		return 0;

	scoped_free char *rescued = profile_rescue(profile);

	if (rescued && error)
		return log_error(r, "cannot write %s: %s; the profile is in %s", path, error,
				 rescued);
	if (rescued)
		return log_error(r, "cannot write %s: %m; the profile is in %s instead", path,
				 rescued);
	return log_error(r, "cannot write %s: %m; free some space, or choose another file with -o",
			 path);
}

struct profile *earlier_profile_read(const struct output_file *output)
{
	scoped_fd fd = output_file_read_earlier(output);
	scoped_free char *error = NULL;
	struct profile *profile = NULL;

	return fd >= 0 && profile_read(fd, &profile, &error) == 0 ? profile : NULL;
}

char *profile_rescue(const struct profile *profile)
{
	struct document document = { .profile = profile, .format = FORMAT_PPROF };

	return output_file_rescue(".pb.gz", document_write, &document);
}

void next_step_print(const char *path, const char *report_options)
{
	enum format format = format_of_path(path, FORMAT_PPROF);
	/* A name that starts with a dash would be taken for an option. */
	scoped_free char *operand = string_format("%s%s", *path == '-' ? "./" : "", path);
	scoped_free char *word = text_shell_word(operand);

	if (format == FORMAT_HTML)
		fprintf(stderr, "\nNext: open %s in a browser\n", word);
	else if (format != FORMAT_TOP && strcmp(path, "-") != 0)
		fprintf(stderr, "\nNext: unspool report %s %s\n", report_options, word);
}
