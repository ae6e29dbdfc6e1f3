/* `unspool spe convert`: makes a profile from a file of SPE data. */
#include <signal.h>

#include "daemon/base/log.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/cli/spe/spe_result.h"
#include "daemon/os/paths.h"
#include "daemon/process/symfs.h"
#include "daemon/sources/spe/replay.h"

struct convert_options {
	const char *output, *symfs, *kallsyms;
	bool lines;
};

#define OPTIONS_TYPE struct convert_options

static const struct option_spec option_table[] = {
	{ .heading = "Names" },
	{ "symfs", 0, "DIR",
	  "find binaries below DIR, as if it were the recorded machine's root; they are checked by build id",
	  SETS_TEXT(symfs) },
	{ "kallsyms", 0, "FILE", "a copy of that machine's /proc/kallsyms, to name kernel code",
	  SETS_TEXT(kallsyms) },

	{ .heading = "Output" },
	{ "output", 'o', "FILE", "where the profile goes; FILE.html is a flame graph",
	  DEFAULT_PROFILE_PATH, SETS_FILE(output) },
	{ "no-lines", 0, NULL, "leave out files, lines and inlined functions", SETS_FALSE(lines) },
	{ 0 },
};

static const struct perf_build_id *kernel_build_id_find(const struct perf_header *header)
{
	array_for_each(id, &header->build_ids) {
		if (!strcmp(id->path, KERNEL_IMAGE_NAME))
			return id;
	}
	return NULL;
}

static int kernel_symbols_read(struct kallsyms *kallsyms, const char *path,
			       const struct spe_file *file, const struct spe_timeline *timeline)
{
	const char *anchor = timeline->kernel_anchor;
	const struct perf_build_id *id = kernel_build_id_find(&file->header);

	kallsyms->text = timeline->kernel_text;
	for (size_t i = 0; id && i < id->size; i++)
		snprintf(kallsyms->text.build_id + 2 * i, sizeof("ff"), "%02x", id->bytes[i]);
	if (path)
		return kallsyms_read(kallsyms, path, anchor, timeline->kernel_anchor_address);
	if (!timeline->tally.has_kernel_sites)
		return 0;
	/* Without the kernel's names the profile is still useful, so this does not fail. */
	if (id && running_kernel_has_build_id(id->bytes, id->size))
		log_failure(kallsyms_read(kallsyms, KALLSYMS_PATH, anchor,
					  timeline->kernel_anchor_address));
	else
		log_warning(
			"kernel code has no names; give --kallsyms a copy of the recorded machine's " KALLSYMS_PATH);
	return 0;
}

static void profile_describe(struct profile *profile, const struct perf_header *header,
			     const struct spe_timeline *timeline)
{
	array_for_each(attribute, &header->attributes) {
		if (attribute->type == header->pmu_type && !profile->period)
			profile->period = (int64_t)attribute->period;
	}
	if (timeline->first_time < timeline->last_time)
		profile->duration = (int64_t)(timeline->last_time - timeline->first_time);
}

static int file_convert(struct spe_file *file, struct symfs *symfs,
			const struct output_file *output, const struct convert_options *options)
{
	scoped(spe_timeline_deinit) struct spe_timeline timeline;
	scoped(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	scoped(spe_result_deinit) struct spe_result result = { 0 };

	spe_timeline_init(&timeline, symfs);
	spe_replay(file, &timeline);

	int r = spe_file_finish(file);

	if (r < 0)
		return r;
	if (!timeline.tally.operations && file->raw)
		return error_set(
			ENODATA,
			"%s is not perf.data, and holds no whole SPE record; give a perf.data file or a raw SPE buffer",
			file->input.name);
	r = kernel_symbols_read(&kallsyms, options->kallsyms, file, &timeline);
	if (r < 0)
		return r;
	spe_result_make(&result, &timeline, &file->faults, &kallsyms, options->lines);
	profile_describe(result.profile, &file->header, &timeline);
	r = profile_save(output, options->output, result.profile);
	if (r == 0)
		spe_result_print(&result, &timeline, options->output);
	return r;
}

static int output_check(const struct output_file *output, const struct spe_file *file,
			const char *kallsyms)
{
	if (output_file_shares(output, file->input.fd))
		return error_set(
			EINVAL,
			"the profile would replace the recording %s; choose another file with -o",
			output->path);

	int r = kallsyms ? output_check_input(output, kallsyms) : 0;

	return r < 0 ? r : output_check_format(output->path);
}

static int convert(const char *path, const struct convert_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(symfs_close) struct symfs symfs = { .root = -1 };
	scoped(spe_file_close) struct spe_file file = { .input.fd = -1 };
	int r = output_file_open(&output, options->output, "-o");

	if (r < 0)
		return r;
	r = symfs_open(&symfs, options->symfs);
	if (r < 0)
		return r;
	r = spe_file_open(&file, path);
	if (r < 0)
		return r;
	r = output_check(&output, &file, options->kallsyms);
	if (r < 0)
		return r;
	return file_convert(&file, &symfs, &output, options);
}

static int spe_convert_main(int argc, char **argv)
{
	struct convert_options options = { .output = DEFAULT_PROFILE_PATH, .lines = true };
	const char *path;
	int r = spe_file_command_parse(&spe_convert_command, argc, argv, &options, &path);

	if (r < 0)
		return command_exit_status(r);
	/* Each binary that has a sample stays open until its frames are named. */
	open_file_limit_raise();
	signal(SIGXFSZ, SIG_IGN);
	return command_exit_status(convert(path, &options));
}

const struct command spe_convert_command = {
	.name = "unspool spe convert",
	.summary = "turn a perf.data file or a raw buffer into a profile",
	.usage = "unspool spe convert [OPTION]... FILE",
	.description =
		"Turns the SPE data in a perf.data file or a raw buffer into a profile in the pprof format, and ranks its functions by misses and by idle SVE lanes. FILE may be - for stdin.",
	.options = option_table,
	.operands = OPERANDS_FILES,
	.run = spe_convert_main,
};
