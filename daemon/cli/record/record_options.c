#include "daemon/cli/record/record_options.h"

#include <limits.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/cli/record/register_help.h"

#define MIN_STACK 256
#define OPTIONS_TYPE struct record_options

static int period_parse(const struct option_use *use)
{
	struct record_options *options = use->field;
	uint64_t *period = &options->session.capture.period;

	/* The unit must be ns, us, ms or s, because "1m" could also mean a million events. */
	options->period_is_time = strpbrk(use->value, "sS");
	if (options->period_is_time)
		return option_check(use, parse_duration(use->value, period) && *period);
	return option_check(use, parse_number(use->value, 1, INT64_MAX, period));
}

static int event_option_parse(const struct option_use *use)
{
	return option_check(use, event_parse(use->value, use->field));
}

static int registers_parse(const struct option_use *use)
{
	struct register_machine machine = register_machine_probe();

	if (!strcasecmp(use->value, "help")) {
		register_help_print();
		exit(0);
	}
	return register_list_parse(use->field, use->value, &machine);
}

const struct option_spec record_option_table[] = {
	{ INCLUDES(session_target_options, session, struct session_options) },

	{ .heading = "Sampling" },
	{ "frequency", 'F', "HZ", "samples for each second of CPU time", "99",
	  SETS_NUMBER(session.capture.frequency, 1, INT_MAX),
	  .accepted = "a whole number of samples a second, such as 99" },
	{ "count", 'c', "PERIOD",
	  "one sample every PERIOD events; for a clock, nanoseconds or 10ms", .parse = period_parse,
	  .accepted =
		  "a whole number of events, such as 1000000, or for a clock a time such as 10ms" },
	{ "event", 'e', "EVENT", "a name from `perf list hw sw cache`, or rHEX", "cpu-clock",
	  OPTION_FIELD(event_option_parse, session.capture.event, struct event_choice),
	  .accepted =
		  "an event such as cpu-clock, cycles or page-faults (see `perf list hw sw cache`)" },
	{ INCLUDES(session_time_options, session, struct session_options) },
	{ "max-stack", 0, "SIZE", "the most stack to copy for one sample", "1M",
	  SETS_SIZE(session.capture.max_stack, MIN_STACK, MAX_STACK_LIMIT),
	  .accepted = "a size from 256 to 16M, such as 64K" },
	{ "ring-size", 0, "SIZE", "the kernel's buffer for samples", "chosen from the rate",
	  SETS_SIZE(session.capture.ring_size, 1, MAX_RING_SIZE),
	  .accepted = "a size up to 1G, such as 32M" },
	{ "threads", 0, "N", "how many threads unwind; --regs and --samples allow only one",
	  "chosen from the rate", SETS_NUMBER(pipeline.threads, 0, MAX_THREADS),
	  .accepted = "a whole number up to 32, or 0 to choose it from the rate" },
	{ "unwind", 0, NULL,
	  "dwarf uses only unwind tables, and fp only frame pointers; auto takes the best method for each frame",
	  "auto", SETS_CHOICE(pipeline.unwinding.method, "auto", "dwarf", "fp") },
	{ "thumb-fp", 0, NULL,
	  "the frame pointer of 32-bit Arm's Thumb code; auto takes the one that each function's prologue sets",
	  "auto", SETS_CHOICE(pipeline.unwinding.thumb_fp, "auto", "r7", "r11") },

	{ INCLUDES(session_output_options, session, struct session_options) },
	{ "no-kernel", 0, NULL, "leave out kernel frames, and give their time to the user frames",
	  SETS_FALSE(session.capture.kernel_frames) },
	{ "no-runtimes", 0, NULL,
	  "leave out Python's and Java's frames, and read nothing of their runtimes' memory",
	  SETS_FALSE(session.capture.runtimes) },
	{ "samples", 0, "FILE", "also write each sample to FILE, as a line of JSON",
	  SETS_FILE(samples) },
	{ "regs", 0, "LIST", "registers to record, such as gpr,zmm0-3; `--regs help` lists them",
	  OPTION_FIELD(registers_parse, session.capture.registers, struct register_list) },
	{ "reg-labels", 0, NULL, "put those registers in the profile, as labels",
	  SETS_TRUE(pipeline.register_labels) },
	{ 0 },
};

static int combination_check(const struct record_options *options)
{
	const struct capture_options *capture = &options->session.capture;

	if (capture->frequency && capture->period)
		return error_set(EINVAL, "-F and -c both set the rate; give one of them");
	if (options->period_is_time && !event_is_clock(&capture->event))
		return error_set(EINVAL,
				 "-c gives a time, but %s is not a clock; give a number of events",
				 capture->event.name);
	if (capture->registers.count && !options->samples && !options->pipeline.register_labels)
		return error_set(
			EINVAL,
			"the registers have nowhere to go; add --samples FILE, or --reg-labels");
	if (options->pipeline.register_labels && !capture->registers.count)
		return error_set(EINVAL, "--reg-labels needs some registers; add --regs LIST");
	if (options->pipeline.threads > 1 &&
	    (options->samples || options->pipeline.register_labels))
		return error_set(
			EINVAL,
			"--samples and --regs need the samples in order; leave --threads out");
	return 0;
}

int record_options_parse(struct record_options *options, int argc, char **argv)
{
	struct capture_options *capture = &options->session.capture;

	*options = (struct record_options){ 0 };

	int r = session_options_parse(&options->session, &record_command, argc, argv, options);

	if (r < 0)
		return r;
	if (!capture->frequency && !capture->period)
		capture->frequency = DEFAULT_FREQUENCY;
	capture->reads_registers = options->samples || options->pipeline.register_labels;
	return combination_check(options);
}
