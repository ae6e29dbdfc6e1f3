/* `unspool spe record`: samples with this machine's SPE hardware, and writes a profile. */
#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/session/session.h"
#include "daemon/cli/spe/spe_result.h"
#include "daemon/profile/notices.h"
#include "daemon/sources/spe/capture.h"

struct spe_record_options {
	struct session_options session;
	struct spe_settings settings;
};

#define OPTIONS_TYPE struct spe_record_options
#define SETS_PERIOD                                                                                \
	SETS_NUMBER(settings.period, 1, SPE_MAX_PERIOD),                                           \
		.accepted = "a whole number of operations below 2^32, such as 65536"

static const struct option_spec option_table[] = {
	{ INCLUDES(session_target_options, session, struct session_options) },

	{ .heading = "Sampling" },
	{ "count", 'c', "PERIOD", "one sample every PERIOD operations, in steps of 256", "32768",
	  SETS_PERIOD },
	{ "period", 0, "PERIOD", "the same as --count", SETS_PERIOD },
	{ "loads", 0, NULL, "keep loads; without this or the next two, keep every operation",
	  SETS_TRUE(settings.loads) },
	{ "stores", 0, NULL, "keep stores", SETS_TRUE(settings.stores) },
	{ "branches", 0, NULL, "keep branches", SETS_TRUE(settings.branches) },
	{ "min-latency", 0, "N", "keep only operations that took N cycles or more",
	  SETS_NUMBER(settings.min_latency, 0, UINT64_MAX),
	  .accepted = "a whole number of cycles, such as 100" },
	{ "no-kernel", 0, NULL, "do not sample the kernel",
	  SETS_FALSE(session.capture.kernel_frames) },
	{ INCLUDES(session_time_options, session, struct session_options) },
	{ "ring-size", 0, "SIZE", "the buffer that the hardware fills, for each CPU", "4M",
	  SETS_SIZE(session.capture.ring_size, 1, MAX_RING_SIZE),
	  .accepted = "a size up to 1G, such as 32M" },

	{ INCLUDES(session_output_options, session, struct session_options) },
	{ 0 },
};

struct spe_record_state {
	struct spe_record_options options;
	struct session session;
	struct spe_pmus pmus;
	struct spe_capture *capture; /* owned by the session's pipeline */
};

static void spe_record_state_deinit(struct spe_record_state *state)
{
	session_close(&state->session);
	spe_pmus_deinit(&state->pmus);
	session_options_deinit(&state->options.session);
}

static int spe_record_open(struct spe_record_state *state, int argc, char **argv)
{
	struct spe_record_options *options = &state->options;
	int r = session_options_parse(&options->session, &spe_record_command, argc, argv, options);

	if (r < 0)
		return r;
	options->settings.kernel = options->session.capture.kernel_frames;
	r = spe_pmus_read(&state->pmus, PMU_FOLDER, &options->settings);
	if (r < 0)
		return r;
	r = session_open(&state->session, &options->session);
	if (r < 0)
		return r;
	r = spe_capture_open(&options->session.capture, &state->pmus, &state->capture);
	if (r < 0)
		return r;
	return session_set_source(&state->session, &state->capture->spe.source,
				  &(struct pipeline_options){ 0 });
}

static void progress_update(void *context, uint64_t elapsed)
{
	const struct spe_capture *capture = context;
	scoped_free char *line = string_format("unspool: %.1f s, %" PRIu64 " operations, %" PRIu64
					       " truncated chunks; Ctrl-C stops",
					       (double)elapsed / SECOND, capture->spe.operations,
					       capture->faults.losses.truncated_chunks);

	log_progress(line);
}

static void cpu_uncertainties_add(struct profile *profile, const struct spe_capture *capture)
{
	if (capture->has_late_cpus)
		profile_add_uncertainty(
			profile,
			"a CPU came online during the recording, and up to half a second of its operations is missing",
			"bring CPUs online first");
	if (capture->has_failed_cpus)
		profile_add_uncertainty(
			profile,
			"a CPU came online during the recording and could not be sampled, so its operations are missing",
			"bring CPUs online first");
}

/* Writes the profile and the summary, and returns the exit status. */
static int spe_record_finish(struct spe_record_state *state)
{
	const struct session_options *options = &state->options.session;
	struct spe_capture *capture = state->capture;
	scoped(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	scoped(spe_result_deinit) struct spe_result result = { 0 };

	kernel_build_id_read(&kallsyms.text);
	/* Without the kernel's names the profile is still useful, so this does not fail. */
	if (capture->spe.has_kernel_frames)
		log_failure(kallsyms_read(&kallsyms, KALLSYMS_PATH, NULL, 0));
	spe_result_make(&result, &state->session.window, &capture->spe, &capture->faults, &kallsyms,
			options->naming);
	cpu_uncertainties_add(result.profile, capture);

	int saved = log_failure(session_save(&state->session, result.profile));
	int status = session_finish(&state->session);

	if (saved < 0)
		return EXIT_OWN_FAILURE;
	if (saved != SESSION_KEPT_EARLIER) {
		spe_faults_print(&capture->faults);
		spe_result_print(&result, options->output);
	}
	return status;
}

static int spe_record_main(int argc, char **argv)
{
	scoped(spe_record_state_deinit) struct spe_record_state state = { .session = SESSION_INIT };
	int r = spe_record_open(&state, argc, argv);

	if (r < 0)
		return r;

	struct session_hooks hooks = { state.capture, .show_progress = progress_update };

	if (log_failure(session_run(&state.session, &hooks)) < 0)
		return state.session.workload.exit_status;
	return spe_record_finish(&state);
}

const struct command spe_record_command = {
	.name = "unspool spe record",
	.summary = "sample on this machine, and write a profile",
	.usage = SESSION_USAGE("unspool spe record"),
	.description =
		"Samples the target's operations with Arm SPE, and writes a profile in the pprof format. The target is COMMAND with its threads and children, or what an option names. Sampling stops when the target ends, the time is up or you press Ctrl-C.",
	.epilogue = "The exit status is the same as for `unspool record`.",
	.options = option_table,
	.operands = OPERANDS_COMMAND,
	.run = spe_record_main,
};
