/* `unspool record`: runs the pipeline until there is a reason to stop, and writes the profile. */
#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/record/sample_file.h"
#include "daemon/cli/record/summary.h"
#include "daemon/cli/session/session.h"
#include "daemon/record/sample_lines.h"
#include "daemon/sources/bpf/source.h"

/* A mistyped command has failed by then, and has not cost an earlier sample file. */
#define SAMPLES_PUBLISH_DELAY (2 * SECOND)

struct run {
	struct pipeline *pipeline;
	struct window window;
	struct sample_file *samples;
	struct sink *sample_lines;
	uint64_t started;
};

static void run_drop(struct run *run)
{
	pipeline_close(run->pipeline);
	window_deinit(&run->window);
	sample_lines_free(run->sample_lines);
}

static int run_open(struct run *run, const struct record_options *options)
{
	struct source *source;
	int r = bpf_source_open(&options->capture, &source);

	if (r < 0)
		return r;
	r = pipeline_open(source, &options->pipeline, &run->pipeline);
	if (r < 0)
		return r;
	r = sample_file_start(run->samples);
	if (r < 0)
		return r;
	window_init(&run->window);
	if (options->samples) {
		run->sample_lines = sample_lines_new(run->samples->stream, source);
		window_add_sink(&run->window, run->sample_lines);
	}
	return 0;
}

static void start(void *context)
{
	struct run *run = context;

	run->started = monotonic_now();
	run->window.date = clock_now(CLOCK_REALTIME);
	pipeline_add_window(run->pipeline, &run->window);
	pipeline_start(run->pipeline);
}

static void drain(void *context)
{
	struct run *run = context;

	pipeline_drain(run->pipeline);
	window_limit(&run->window, RECORDING_WINDOW_BYTES);
	if (run->started && monotonic_now() - run->started > SAMPLES_PUBLISH_DELAY)
		sample_file_publish(run->samples);
}

static void stop(void *context)
{
	struct run *run = context;

	run->window.duration = run->started ? monotonic_now() - run->started : 0;
	pipeline_stop(run->pipeline);
	run->window.counts = pipeline_counts(run->pipeline);
}

static size_t count_running(void *run)
{
	return pipeline_count_running(((struct run *)run)->pipeline);
}

static void show_progress(void *context, uint64_t elapsed)
{
	struct run *run = context;

	progress_show(&run->window, pipeline_counts(run->pipeline).ring_full, elapsed);
}

int record_main(int argc, char **argv)
{
	scoped(session_close) struct session recording = RECORDING_INIT;
	scoped(sample_file_close) struct sample_file samples = { 0 };
	scoped(run_drop) struct run run = { .samples = &samples };
	const struct record_options *options = &recording.options;
	int r = record_options_parse(&recording.options, argc, argv) ?: session_open(&recording);

	r = r ?: sample_file_open(&samples, &recording);
	r = r ?: run_open(&run, options);
	if (r)
		return log_failure(r) < 0 ? EXIT_OWN_FAILURE : 0;

	r = session_run(&recording,
			&(struct recorder){ &run, pipeline_fd(run.pipeline), start, drain, stop,
					    count_running, show_progress });
	if (r)
		return r;

	scoped(profile_drop) struct profile *profile = pipeline_window_profile(
		run.pipeline, &run.window, (struct symbolize_options){ .lines = options->lines });

	r = log_failure(session_save(&recording, profile));
	r = log_failure(sample_file_finish(&samples, r == 1)) ?: r;

	/* Before the summary, so that the command's last words do not run into it. */
	int status = session_finish(&recording);

	if (r)
		return r < 0 ? EXIT_OWN_FAILURE : status;
	summary_print(&run.window, run.pipeline, profile, options->output);
	return status;
}
