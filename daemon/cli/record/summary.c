#include "daemon/cli/record/summary.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/record/hottest.h"
#include "daemon/cli/record/jit_advice.h"
#include "daemon/cli/record/language_advice.h"
#include "daemon/cli/record/longest_waits.h"
#include "daemon/profile/notices.h"
#include "daemon/record/interpreted_locations.h"
#include "daemon/sources/probes/probe.h"

/* A shorter recording is mostly start-up, and has too few samples to tell. */
#define MIN_DURATION_FOR_ADVICE (SECOND / 4)
#define MIN_PERIODS_FOR_ADVICE 10

/* Prints a line below the summary's first. With -q there is no summary, so it is a warning. */
#define problem_print(format, ...)                                                                 \
	(log_is_quiet() ? log_warning(format, __VA_ARGS__)                                         \
			: (void)fprintf(stderr, "  " format "\n", __VA_ARGS__))

/* Rounds down, so that 100% means every sample. */
static double percent_complete(const struct window_totals *totals)
{
	uint64_t tenths = totals->samples
				  ? 1000 * totals->by_status[UNWIND_COMPLETE] / totals->samples
				  : 1000;

	return (double)tenths / 10;
}

void progress_show(const struct window *window, uint64_t lost, uint64_t elapsed)
{
	struct window_totals totals = window_totals(window);
	scoped_free char *line = string_format(
		"unspool: %.1f s, %" PRIu64 " samples, %.1f%% complete, %" PRIu64
		" lost; Ctrl-C stops",
		(double)elapsed / SECOND, totals.samples, percent_complete(&totals), lost);

	log_progress(line);
}

static void truncations_print(const struct window_totals *totals)
{
	const char *separator = "  truncated: ";

	for (int status = UNWIND_COMPLETE + 1; status < UNWIND_STATUS_COUNT; status++) {
		if (totals->by_status[status])
			fprintf(stderr, "%s%" PRIu64 " %s", take_replacing(separator, ", "),
				totals->by_status[status], unwind_status_name(status));
	}
	if (totals->by_status[UNWIND_STACK_LIMIT])
		fputs("; raise --max-stack", stderr);
	if (totals->by_status[UNWIND_OVER_BUDGET])
		fputs("; lower the rate", stderr);
	if (totals->by_status[UNWIND_MEMORY_LIMIT])
		fputs("; record for less time", stderr);
	if (totals->by_status[UNWIND_MEMORY_LOCKED])
		fputs("; the kernel frames show what holds up those threads", stderr);
	if (totals->by_status[UNWIND_COMPLETE] != totals->samples)
		fputc('\n', stderr);
}

static void losses_print(const struct capture_counts *counts)
{
	if (counts->ring_full)
		problem_print(
			"lost: %" PRIu64
			" samples, because the ring was full; raise --ring-size or lower the rate",
			counts->ring_full);
	if (counts->skipped)
		problem_print(
			"lost: %" PRIu64
			" samples that the kernel skipped, as it throttled sampling or was in other BPF code; lower the rate, or stop other tracers",
			counts->skipped);
	if (counts->throttles)
		problem_print("lost: the kernel throttled sampling %" PRIu64
			      " times; lower the rate",
			      counts->throttles);
	if (counts->mapping_records_lost)
		problem_print("lost: %" PRIu64
			      " mapping records; processes were read again from /proc",
			      counts->mapping_records_lost);
	if (counts->tasks_missed)
		problem_print("lost: %" PRIu64
			      " new tasks were not followed, for lack of kernel memory",
			      counts->tasks_missed);
}

static void unread_interpreters_print(const struct profile *profile)
{
	array_for_each(id, &profile->comments) {
		const char *comment = profile_string(profile, *id);
		scoped_free char *text = text_printable(comment);

		if (comment_is_unread_interpreter(comment))
			problem_print("%s", text);
	}
}

static void registers_print(const struct pipeline *pipeline)
{
	struct vector_counts counts = pipeline_vector_counts(pipeline);
	const char *means = pipeline_source(pipeline)->vector_means;

	if (means)
		fprintf(stderr,
			"  vector registers: in %" PRIu64 " of %" PRIu64
			" samples of user mode, read %s\n",
			counts.with_vectors, counts.user_samples, means);
}

void counts_comment(struct profile *profile, const struct capture_counts *counts,
		    const struct capture_options *options)
{
	if (options->mode == CAPTURE_PROBE) {
		scoped_free char *hits = string_format("hits: %" PRIu64, counts->hits);

		profile_add_comment(profile, hits);
	}
	if (counts->detached_after) {
		scoped_free char *text = string_format(
			"The probe was detached after %.1f s, and later hits are missing",
			(double)counts->detached_after / SECOND);

		profile_add_caution(profile, text);
	}
}

static void counts_print(const struct capture_counts *counts, const struct capture_options *options)
{
	if (options->mode == CAPTURE_PROBE) {
		scoped_free char *name = text_printable(options->probe->name);

		fprintf(stderr,
			"  %" PRIu64 " hits of %s, which cost the target about %.1f us each\n",
			counts->hits, name, (double)counts->hit_cost / 1000);
	}
	if (options->mode == CAPTURE_WALL && counts->longest_period > capture_period(options))
		fprintf(stderr,
			"  there were so many waits that at times, those under %.2f s were picked at random\n",
			(double)counts->longest_period / SECOND);
}

static bool samples_cpu_time(const struct capture_options *options)
{
	const struct event_choice *event = &options->event;

	return options->mode == CAPTURE_EVENT && event_is_clock(event) && !event->exclude_user &&
	       !event->exclude_kernel;
}

static void wall_advice_print(const struct window *window, uint64_t samples,
			      const struct capture_options *options)
{
	uint64_t period = capture_period(options);
	double share = (double)samples * (double)period / (double)window->duration;

	if (samples_cpu_time(options) && options->scope != SCOPE_ALL && samples && share < 0.5 &&
	    window->duration >= MIN_DURATION_FOR_ADVICE &&
	    window->duration / MIN_PERIODS_FOR_ADVICE >= period)
		fprintf(stderr,
			"  the target mostly waited, and was on a CPU for %.0f%% of the time; --wall shows where it waited\n",
			100 * share);
}

static const char *why_no_samples(const struct capture_options *options)
{
	if (options->mode == CAPTURE_MEMORY)
		return "the target's memory did not grow; record for longer";
	if (options->mode == CAPTURE_PROBE)
		return "the target hardly hit the probe; record for longer or lower -c";
	if (samples_cpu_time(options))
		return "the target hardly ran on a CPU; record for longer or raise -F, or add --wall to see where it waited";
	return "the target hardly ran on a CPU; record for longer or raise -F";
}

void summary_print(const struct window *window, const struct pipeline *pipeline,
		   const struct profile *profile, const struct session_options *options)
{
	const char *path = options->output;
	struct window_totals sums = window_totals(window), *totals = &sums;
	struct capture_counts counts = window->counts;
	double seconds = (double)profile->duration / SECOND;
	uint64_t lost = counts.ring_full + counts.skipped;

	if (totals->samples || lost)
		log_remark("%" PRIu64 " samples in %.2f s, %.1f%% complete, %" PRIu64
			   " lost; wrote %s",
			   totals->samples, seconds, percent_complete(totals), lost, path);
	else
		log_message(0, "%sno samples in %.2f s, as %s (%s is empty)",
			    log_is_quiet() ? "warning: " : "", seconds,
			    why_no_samples(&options->capture), path);
	if (!log_is_quiet())
		truncations_print(totals);
	losses_print(&counts);
	unread_interpreters_print(profile);
	if (log_is_quiet())
		return;
	counts_print(&counts, &options->capture);
	wall_advice_print(window, totals->samples + lost, &options->capture);
	language_advice_print(profile);
	jit_advice_print(profile);
	registers_print(pipeline);
	if (!totals->samples)
		return;
	hottest_print(profile);
	if (options->capture.mode == CAPTURE_WALL)
		longest_waits_print(profile);
	next_step_print(path, "-o flame.html");
}
