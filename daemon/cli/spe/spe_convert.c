/* `unspool spe convert`: makes a profile from a file of SPE data. */
#include <signal.h>

#include "daemon/base/log.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/debug_dir_option.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/cli/spe/spe_result.h"
#include "daemon/os/paths.h"
#include "daemon/process/symfs.h"
#include "daemon/record/pipeline.h"
#include "daemon/sources/spe/replay.h"

struct convert_options {
	const char *output, *symfs, *kallsyms;
	struct symbolize_options naming;
};

static void convert_options_deinit(struct convert_options *options)
{
	debug_dirs_free(options->naming.debug_dirs);
}

#define OPTIONS_TYPE struct convert_options

static const struct option_spec option_table[] = {
	{ .heading = "Names" },
	{ "symfs", 0, "DIR",
	  "find binaries below DIR, as if it were the recorded machine's root; they are checked by build id",
	  SETS_TEXT(symfs) },
	{ "kallsyms", 0, "FILE", "a copy of that machine's /proc/kallsyms, to name kernel code",
	  SETS_TEXT(kallsyms) },
	{ INCLUDES(debug_dir_option, naming.debug_dirs, struct debug_dirs *) },

	{ .heading = "Output" },
	{ "output", 'o', "FILE", "where the profile goes; FILE.html is a flame graph",
	  DEFAULT_PROFILE_PATH, SETS_FILE(output) },
	{ "no-lines", 0, NULL, "leave out files, lines and inlined functions",
	  SETS_FALSE(naming.lines) },
	{ 0 },
};

static bool is_running_kernel(const struct kernel_text *recorded)
{
	struct kernel_text running = { 0 };

	kernel_build_id_read(&running);
	return *recorded->build_id && !strcmp(recorded->build_id, running.build_id);
}

static int kernel_symbols_read(struct kallsyms *kallsyms, const char *path,
			       const struct spe_replay *replay)
{
	const struct recorded_kernel *kernel = &replay->mappings.kernel;

	kallsyms->text = kernel->text;
	if (path)
		return kallsyms_read(kallsyms, path, kernel->anchor, kernel->anchor_address);
	if (!replay->spe.has_kernel_frames)
		return 0;
	/* Without the kernel's names the profile is still useful, so this does not fail. */
	if (is_running_kernel(&kernel->text))
		log_failure(kallsyms_read(kallsyms, KALLSYMS_PATH, kernel->anchor,
					  kernel->anchor_address));
	else
		log_warning(
			"kernel code has no names; give --kallsyms a copy of the recorded machine's " KALLSYMS_PATH);
	return 0;
}

static int file_convert(struct spe_file *file, struct symfs *symfs,
			const struct output_file *output, const struct convert_options *options)
{
	struct spe_replay *replay = spe_replay_new(file, symfs);
	const struct spe_timeline *timeline = &replay->timeline;
	scoped(window_deinit) struct window window = { 0 };
	scoped(pipeline_drop) struct pipeline *pipeline = NULL;
	scoped(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	scoped(spe_result_deinit) struct spe_result result = { 0 };
	int r = pipeline_open(&replay->spe.source, &(struct pipeline_options){ 0 }, &pipeline);

	if (r < 0)
		return r;
	window_init(&window);
	pipeline_add_window(pipeline, &window);
	r = pipeline_drain(pipeline);
	if (r < 0)
		return r;
	if (!replay->spe.operations && file->raw)
		return error_set(
			ENODATA,
			"%s is not perf.data, and holds no whole SPE record; give a perf.data file or a raw SPE buffer",
			file->perf.input.name);
	r = kernel_symbols_read(&kallsyms, options->kallsyms, replay);
	if (r < 0)
		return r;
	if (timeline->first_time < timeline->last_time)
		window.duration = timeline->last_time - timeline->first_time;
	spe_result_make(&result, &window, &replay->spe, &file->faults, &kallsyms, options->naming);
	debug_dirs_warn_unused(options->naming.debug_dirs);
	result.has_missing_files = symfs->missing > 0;
	r = profile_save(output, result.profile);
	if (r == 0)
		spe_result_print(&result, options->output);
	return r;
}

static int output_check(const struct output_file *output, const struct spe_file *file,
			const char *kallsyms)
{
	if (output_file_shares(output, file->perf.input.fd))
		return error_set(
			EINVAL,
			"the profile would replace the recording %s; choose another file with -o",
			output->path);

	int r = kallsyms ? output_check_input(output, kallsyms) : 0;

	if (r == 0)
		r = output_check_stream(output);
	return r < 0 ? r : output_check_format(output->path);
}

static int convert(const char *path, const struct convert_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(symfs_close) struct symfs symfs = { .root = -1 };
	scoped(spe_file_close) struct spe_file file = SPE_FILE_INIT;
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
	scoped(convert_options_deinit) struct convert_options options = {
		.output = DEFAULT_PROFILE_PATH,
		.naming.lines = true,
	};
	int r = spe_file_command_parse(&spe_convert_command, argc, argv, &options);

	if (r < 0)
		return r;
	/* Each binary that has a sample stays open until its frames are named. */
	open_file_limit_raise();
	signal(SIGXFSZ, SIG_IGN);
	return convert(argv[argc - 1], &options);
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
