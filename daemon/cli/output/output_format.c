#include "daemon/cli/output/output_format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "daemon/cli/output/trace_outputs.h"
#include "daemon/formats/folded.h"
#include "daemon/formats/llvm_sample.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/views/stack_names.h"

static int top_output(const struct output *output, FILE *file)
{
	top_write(output->profile, &output->top, file);
	return 0;
}

static int json_output(const struct output *output, FILE *file)
{
	top_write_json(output->profile, &output->top, file);
	return 0;
}

static int folded_output(const struct output *output, FILE *file)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(output->profile);

	folded_write(&stacks, file);
	return 0;
}

static int flamegraph_output(const struct output *output, FILE *file)
{
	return flamegraph_write(output->profile, &output->page, file);
}

static int firefox_output(const struct output *output, FILE *file)
{
	return firefox_export(output->profile, output->page.title, output->path, file);
}

static int perfetto_output(const struct output *output, FILE *file)
{
	return perfetto_export(output->profile, output->page.title, file);
}

static int pprof_output(const struct output *output, FILE *file)
{
	return pprof_write(output->profile, fileno(file));
}

static int llvm_sample_output(const struct output *output, FILE *file)
{
	return llvm_sample_write(output->profile, file);
}

const struct output_format output_formats[] = {
	{
		.name = "top",
		.description = "the top table",
		.extensions = { ".txt", ".top" },
		.write = top_output,
		.has_rows = true,
		.has_notices = true,
		.folds_interpreter = true,
		.lines = LINES_ON_REQUEST,
		.label_keys = top_label_keys,
	},
	{
		.name = "folded",
		.description = "folded text",
		.extensions = { ".folded", ".collapsed" },
		.write = folded_output,
		.is_readable = true,
	},
	{
		.name = "html",
		.description = "a flame graph",
		.extensions = { ".html", ".htm" },
		.write = flamegraph_output,
		.viewer = "a browser",
		.has_times = true,
		.has_all_types = true,
		.has_notices = true,
		.folds_interpreter = true,
		.lines = LINES_ALWAYS,
		.label_keys = flamegraph_label_keys,
	},
	/* The first match counts, so this row stands before those for ".gz" and ".json". */
	{
		.name = "firefox",
		.description = "the Firefox Profiler",
		.extensions = { ".json.gz", ".firefox.json" },
		.write = firefox_output,
		.viewer = "the Firefox Profiler, at https://profiler.firefox.com",
		.has_times = true,
		.has_addresses = true,
		.lines = LINES_ALWAYS,
		.label_keys = trace_label_keys,
	},
	{
		.name = "perfetto",
		.description = "Perfetto",
		.extensions = { ".pftrace", ".perfetto-trace", ".perfetto" },
		.write = perfetto_output,
		.is_binary = true,
		.viewer = "Perfetto, at https://ui.perfetto.dev",
		.has_times = true,
		.has_addresses = true,
		.has_all_types = true,
		.lines = LINES_ALWAYS,
		.label_keys = trace_label_keys,
	},
	{
		.name = "pprof",
		.description = "pprof",
		.extensions = { ".pb.gz", ".gz", ".pb", ".pprof", ".prof", ".pgo" },
		.write = pprof_output,
		.is_binary = true,
		.is_readable = true,
		.is_lossless = true,
		.has_times = true,
		.has_all_types = true,
		.has_notices = true,
		.lines = LINES_ALWAYS,
	},
	{
		.name = "json",
		.description = "the table as JSON",
		.extensions = { ".json" },
		.write = json_output,
		.has_rows = true,
		.has_notices = true,
		.folds_interpreter = true,
		.lines = LINES_ON_REQUEST,
		.label_keys = top_label_keys,
	},
	{
		.name = "llvm-sample",
		.description = "clang's sample profile",
		.extensions = { ".afdo" },
		.write = llvm_sample_output,
		.has_addresses = true,
		.lines = LINES_ALWAYS,
	},
	{ 0 },
};

const struct output_format *output_format_named(const char *name)
{
	for (const struct output_format *format = output_formats; format->name; format++) {
		if (!strcmp(format->name, name))
			return format;
	}
	return NULL;
}

static bool has_suffix(const char *path, const char *suffix)
{
	size_t path_length = strlen(path), length = strlen(suffix);

	return path_length >= length && !strcasecmp(path + path_length - length, suffix);
}

const struct output_format *output_format_of_path(const char *path, const char *default_name)
{
	for (const struct output_format *format = output_formats; format->name; format++) {
		for (size_t i = 0; i < MAX_FORMAT_EXTENSIONS && format->extensions[i]; i++) {
			if (has_suffix(path, format->extensions[i]))
				return format;
		}
	}
	return default_name ? output_format_named(default_name) : NULL;
}

bool output_name_is_profile(const char *name)
{
	const struct output_format *format = output_format_of_path(name, NULL);

	return name[0] != '.' && format && format->is_readable;
}

int output_write(const void *content, int fd)
{
	const struct output *output = content;
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;

	FILE *file = fdopen(copy, "w");

	if (!file) {
		int r = -errno;

		close(copy);
		return r;
	}

	int r = output->format->write(output, file);
	bool failed = ferror(file);

	if (fclose(file) != 0 || failed)
		return -(errno ?: EIO);
	return r;
}
