/* `unspool spe record` */
#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/cli/session/session.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/cli/spe/spe_result.h"
#include "daemon/profile/caution.h"
#include "daemon/sources/spe/capture.h"

static const char usage[] =
	"Usage: unspool spe record [OPTION]... [--user NAME] -- COMMAND...\n"
	"       unspool spe record [OPTION]... (-p PID[,PID] | -t TID[,TID] | --cgroup PATH | -a)\n"
	"\n"
	"Samples operations with Arm SPE until the target ends, the time is up or you press Ctrl-C, and\n"
	"writes pprof.\n"
	"\n" TARGET_USAGE "\n"
	"Sampling:\n"
	"  -c, --count PERIOD      one sample every PERIOD operations, in steps of 256 (32768)\n"
	"      --loads             keep loads; with none of these three, everything is kept\n"
	"      --stores            keep stores\n"
	"      --branches          keep branches\n"
	"      --min-latency N     keep only operations that took N cycles or more\n"
	"      --no-kernel         do not sample the kernel\n"
	"  -d, --duration TIME     stop after this long (10, 500ms, 1h30m), and end the command\n"
	"      --delay TIME        wait this long before the first sample\n"
	"      --ring-size SIZE    each CPU's buffer between the hardware and us (4M)\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE       where the profile goes (profile.pb.gz)\n"
	"      --no-lines          leave out files, lines and inlined functions\n"
	"\n"
	"Exits as `unspool record` does.\n";

enum {
	OPTION_BRANCHES = RECORD_OPTION_END,
	OPTION_LOADS,
	OPTION_MIN_LATENCY,
	OPTION_STORES,
};

static const struct option long_options[] = {
	RECORDING_OPTIONS,
	{ "branches", no_argument, NULL, OPTION_BRANCHES },
	{ "loads", no_argument, NULL, OPTION_LOADS },
	{ "min-latency", required_argument, NULL, OPTION_MIN_LATENCY },
	{ "period", required_argument, NULL, 'c' },
	{ "stores", no_argument, NULL, OPTION_STORES },
	{ 0 },
};

struct command_line {
	struct record_options *options;
	struct spe_settings settings;
};

static int option_parse(void *context, int option)
{
	struct command_line *line = context;
	struct spe_settings *settings = &line->settings;

	switch (option) {
	case 'c':
		return option_expect(parse_number(optarg, 1, SPE_MAX_PERIOD, &settings->period),
				     "-c",
				     "a whole number of operations below 2^32, such as 65536");
	case OPTION_LOADS:
		settings->loads = true;
		return 0;
	case OPTION_STORES:
		settings->stores = true;
		return 0;
	case OPTION_BRANCHES:
		settings->branches = true;
		return 0;
	case OPTION_MIN_LATENCY:
		return option_expect(parse_number(optarg, 0, UINT64_MAX, &settings->min_latency),
				     "--min-latency", "a whole number of cycles, such as 100");
	case 'h':
		fputs(usage, stdout);
		return 1;
	default:
		return record_option_parse(line->options, option);
	}
}

static int command_line_parse(struct record_options *options, struct spe_pmus *pmus, int argc,
			      char **argv)
{
	struct command_line line = { .options = options };

	record_options_init(options);

	int r = options_parse(argc, argv, "spe record", RECORDING_SHORT_OPTIONS, long_options,
			      option_parse, &line);

	line.settings.kernel = options->capture.kernel_frames;
	r = r ?: record_options_finish(options, argv + optind);
	return r ?: spe_pmus_read(pmus, PMU_FOLDER, &line.settings);
}

static void show_progress(void *context, uint64_t elapsed)
{
	const struct spe_capture *capture = context;
	scoped_free char *line =
		string_format("unspool: %.1f s, %" PRIu64 " operations, %" PRIu64
			      " truncated chunks; Ctrl-C stops",
			      (double)elapsed / SECOND, capture->timeline.tally.operations,
			      capture->faults.truncated_chunks);

	log_progress(line);
}

int spe_record_main(int argc, char **argv)
{
	scoped(session_close) struct session recording = RECORDING_INIT;
	scoped(spe_pmus_deinit) struct spe_pmus pmus = { 0 };
	scoped(spe_capture_close) struct spe_capture capture = { 0 };
	scoped(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	scoped(spe_result_deinit) struct spe_result result = { 0 };
	const struct record_options *options = &recording.options;
	int r = command_line_parse(&recording.options, &pmus, argc, argv);

	r = r ?: session_open(&recording);
	r = r ?: spe_capture_open(&capture, &options->capture, &pmus);
	if (r)
		return log_failure(r) < 0 ? EXIT_OWN_FAILURE : 0;
	r = session_run(&recording, &(struct recorder){ &capture, capture.epoll, spe_capture_start,
							spe_capture_drain, spe_capture_stop,
							spe_capture_count_running, show_progress });
	if (r)
		return r;

	kernel_build_id_read(&kallsyms.text);
	/* A failure here costs only names. */
	if (capture.timeline.tally.has_kernel_sites)
		log_failure(kallsyms_read(&kallsyms, KALLSYMS_PATH, NULL, 0));
	spe_result_make(&result, &capture.timeline, &capture.faults, &kallsyms, options->lines);
	result.profile->period = (int64_t)pmus.list.items[0].attribute.sample_period;
	if (capture.late_cpus)
		profile_add_caution(
			result.profile,
			"a CPU came online during the recording, and up to half a second of its operations is missing",
			"bring CPUs online first");
	if (capture.failed_cpus)
		profile_add_caution(
			result.profile,
			"a CPU came online during the recording and could not be sampled, so its operations are missing",
			"bring CPUs online first");
	if (capture.started) {
		result.profile->time = (int64_t)capture.start_date;
		result.profile->duration = (int64_t)(capture.stopped - capture.started);
	}
	r = log_failure(session_save(&recording, result.profile));

	int status = session_finish(&recording);

	if (r)
		return r < 0 ? EXIT_OWN_FAILURE : status;
	spe_faults_print(&capture.faults);
	spe_result_print(&result, &capture.timeline, options->output);
	return status;
}
