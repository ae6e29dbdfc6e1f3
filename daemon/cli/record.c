/* `unspool record`: runs the pipeline until there is a reason to stop, and writes the profile. */
#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/profile_save.h"
#include "daemon/cli/recording.h"
#include "daemon/cli/sample_file.h"
#include "daemon/cli/summary.h"

static void start(void *pipeline)
{
	pipeline_start(pipeline);
}

static void drain(void *pipeline)
{
	pipeline_drain(pipeline);
}

static void stop(void *pipeline)
{
	pipeline_stop(pipeline);
}

static size_t count_running(void *pipeline)
{
	return pipeline_count_running(pipeline);
}

static void show_progress(void *pipeline, uint64_t elapsed)
{
	progress_show(pipeline, elapsed);
}

int record_main(int argc, char **argv)
{
	scoped(recording_close) struct recording recording = RECORDING_INIT;
	scoped(sample_file_close) struct sample_file samples = { 0 };
	scoped(pipeline_drop) struct pipeline *pipeline = NULL;
	const struct record_options *options = &recording.options;
	int r = record_options_parse(&recording.options, argc, argv) ?: recording_open(&recording);

	r = r ?: sample_file_open(&samples, options->samples, &recording.output);
	r = r ?: pipeline_open(&options->capture, &pipeline) ?: sample_file_start(&samples);
	if (r)
		return r < 0 ? EXIT_OWN_FAILURE : 0;
	if (options->samples)
		register_stage_set_file(pipeline_registers(pipeline), samples.stream);

	r = recording_run(&recording,
			  &(struct recorder){ pipeline, pipeline_fd(pipeline), start, drain, stop,
					      count_running, show_progress });
	if (r)
		return r;

	scoped(profile_drop) struct profile *profile = pipeline_profile(pipeline, options->lines);

	r = profile_save(&recording.output, options->output, profile);
	r = sample_file_finish(&samples) ?: r;

	/* Before the summary, so that the command's last words do not run into it. */
	int status = recording_finish(&recording);

	if (r < 0)
		return EXIT_OWN_FAILURE;
	summary_print(pipeline, profile, options->output);
	return status;
}
