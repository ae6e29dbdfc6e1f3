#include "daemon/cli/report_input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/export/profile_read.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/reshape.h"
#include "daemon/service/store_name.h"

struct loader {
	struct report_input *input;
	const struct report_sources *sources;
	const struct report_options *options;
};

static bool has_range(const struct report_sources *sources)
{
	return sources->since || sources->until != UINT64_MAX;
}

static bool is_in_range(const struct profile *profile, const struct report_sources *sources)
{
	uint64_t start = profile->time, length = profile->duration > 0 ? profile->duration : 1;

	return start < sources->until && start + length > sources->since;
}

static int profile_add(const struct loader *loader, struct profile **profile, const char *name)
{
	const struct report_options *options = loader->options;
	struct report_input *input = loader->input;
	scoped_free char *error = NULL;
	int r = options->sample_type ? profile_narrow(profile, options->sample_type, &error) : 0;

	if (r < 0)
		return log_error(r, "cannot use %s: %s", name, error);
	/* A pprof file keeps the patterns, for its next reader. */
	if (options->format != FORMAT_PPROF && profile_prune(profile, &error) < 0) {
		log_warning("%s asks to hide some frames, but they stay: %s", name, error);
		free(take(error));
	}
	while (input->totals.count < (*profile)->sample_types.count)
		array_append(&input->totals, (struct totals){ 0 });
	profile_add_totals(*profile, input->totals.items);

	r = profile_filter(profile, &options->filter, &error);
	if (r < 0)
		return log_error(r, "cannot select from %s: %s", name, error);
	if (!input->file_count++) {
		input->profile = take(*profile);
		return 0;
	}
	r = profile_merge(input->profile, *profile, &error);
	if (r < 0)
		return log_error(r,
				 "cannot merge %s: %s; choose one that all have with --sample-type",
				 name, error);
	return 0;
}

/* @is_chosen: its name has already placed it in the range of time. */
static int file_load(const struct loader *loader, int fd, const char *name, bool is_chosen)
{
	scoped(profile_drop) struct profile *profile = NULL;
	scoped_free char *error = NULL;
	int r = profile_read(fd, &profile, &error);

	if (r < 0)
		return log_error(r, "cannot read %s: %s", name, error);
	/* Valid, as an empty pprof file or as no lines; but it is also what a failed copy leaves.
	 */
	if (!profile->sample_types.count)
		log_warning("%s is empty", name);
	if (is_chosen || !has_range(loader->sources))
		return profile_add(loader, &profile, name);
	if (!profile->time && intern_count(&profile->samples))
		return log_error(EINVAL,
				 "%s does not say when it was recorded; give no range of time",
				 name);
	return is_in_range(profile, loader->sources) ? profile_add(loader, &profile, name) : 0;
}

static int entry_load(const struct loader *loader, int folder, const char *path, const char *name,
		      bool is_chosen)
{
	scoped_free char *whole =
		string_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", name);
	scoped_fd fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	/* The daemon deletes its oldest files as it goes. */
	if (fd < 0)
		return errno == ENOENT ? 0 : log_error(errno, "cannot open %s: %m", whole);
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	return file_load(loader, fd, whole, is_chosen);
}

static int is_profile_name(const struct dirent *entry)
{
	enum format format = format_of_path(entry->d_name, FORMAT_TOP);

	return entry->d_name[0] != '.' && (format == FORMAT_PPROF || format == FORMAT_FOLDED);
}

static int other_folder_load(const struct loader *loader, int folder, const char *path)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, is_profile_name, alphasort), r = 0;

	if (count < 0)
		return log_error(errno, "cannot list %s: %m", path);
	for (int i = 0; i < count; i++) {
		r = r ?: entry_load(loader, folder, path, entries[i]->d_name, false);
		free(entries[i]);
	}
	free(entries);
	return r;
}

/* In a daemon's folder only its own files count: any other may be a report made from them. */
static int folder_load(const struct loader *loader, int folder, const char *path)
{
	scoped_free struct store_files files = { 0 };
	int r = store_files_list(folder, 0, UINT64_MAX, &files);

	if (r < 0)
		return log_error(r, "cannot list %s: %m", path);
	if (!files.count)
		return other_folder_load(loader, folder, path);
	array_for_each(file, &files) {
		if (file->span.start < loader->sources->until &&
		    file->span.end > loader->sources->since)
			r = r ?: entry_load(loader, folder, path, file->name, true);
	}
	return r;
}

static int path_load(const struct loader *loader, const char *path)
{
	if (!strcmp(path, "-"))
		return file_load(loader, STDIN_FILENO, "stdin", false);

	scoped_fd fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return log_error(errno, "cannot open %s: %m; %s", path,
				 errno == EACCES
					 ? "run as a user who may read it"
					 : "name a profile, or make one with `unspool record`");
	return S_ISDIR(status.st_mode) ? folder_load(loader, fd, path)
				       : file_load(loader, fd, path, false);
}

int report_input_load(struct report_input *input, const struct report_sources *sources,
		      const struct report_options *options)
{
	struct loader loader = { input, sources, options };

	array_for_each(path, &sources->paths) {
		int r = path_load(&loader, *path);

		if (r < 0)
			return r;
	}
	if (input->file_count)
		return 0;
	log_warning("%s%s no profile%s", sources->paths.items[0],
		    sources->paths.count > 1 ? " and the others have" : " has",
		    has_range(sources) ? " from that time; widen the range" : "");
	input->profile = profile_new();
	return 0;
}

void report_input_deinit(struct report_input *input)
{
	profile_free(input->profile);
	free(input->totals.items);
}
