#include "daemon/cli/record/record_options.h"

#include <limits.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/cli/record/register_help.h"

#define MIN_STACK 256

static const char usage[] =
	"Usage: unspool record [OPTION]... [--user NAME] -- COMMAND...\n"
	"       unspool record [OPTION]... (-p PID[,PID] | -t TID[,TID] | --cgroup PATH | -a)\n"
	"\n"
	"Samples stacks until the target ends, the time is up or you press Ctrl-C, and writes pprof.\n"
	"\n" TARGET_USAGE "\n"
	"Sampling:\n"
	"  -F, --frequency HZ      samples for each second of CPU time (99)\n"
	"  -c, --count PERIOD      one sample every PERIOD events; for a clock, nanoseconds or 10ms\n"
	"  -e, --event EVENT       a name from `perf list hw sw cache`, or rHEX (cpu-clock)\n"
	"  -d, --duration TIME     stop after this long (10, 500ms, 1h30m), and end the command\n"
	"      --delay TIME        wait this long before the first sample\n"
	"      --max-stack SIZE    the most stack to copy for one sample (1M)\n"
	"      --ring-size SIZE    the buffer between the kernel and us (from the rate)\n"
	"      --threads N         how many unwind; --regs and --samples allow one (from the rate)\n"
	"      --unwind METHOD     dwarf: unwind tables only; fp: frame pointers only; auto: for\n"
	"                          each frame, the best that there is (auto)\n"
	"      --thumb-fp REG      r7 or r11: the frame pointer of 32-bit Arm's Thumb code; auto:\n"
	"                          whichever each function's prologue sets (auto)\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE       where the profile goes; FILE.html is a flame graph (profile.pb.gz)\n"
	"      --no-kernel         leave out kernel frames; their time goes to the user's frames\n"
	"      --no-lines          leave out files, lines and inlined functions\n"
	"      --samples FILE      also write each sample there, as a line of JSON\n"
	"      --regs LIST         registers for those lines, such as gpr,zmm0-3; `help` lists them\n"
	"      --reg-labels        make those registers labels in the profile\n"
	"\n"
	"Exits with the command's status; 125 for a failure of its own, 126 or 127 if the command\n"
	"cannot run.\n";

static const struct option long_options[] = {
	RECORDING_OPTIONS,
	{ "event", required_argument, NULL, 'e' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "max-stack", required_argument, NULL, OPTION_MAX_STACK },
	{ "reg-labels", no_argument, NULL, OPTION_REGISTER_LABELS },
	{ "regs", required_argument, NULL, OPTION_REGISTERS },
	{ "samples", required_argument, NULL, OPTION_SAMPLES },
	{ "threads", required_argument, NULL, OPTION_THREADS },
	{ "thumb-fp", required_argument, NULL, OPTION_THUMB_FP },
	{ "unwind", required_argument, NULL, OPTION_UNWIND },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

/* @scopes has a bit for each kind of target that has been given. */
static int target_parse(struct capture_options *capture, int option, unsigned int *scopes)
{
	capture->scope = option == 'p'	 ? SCOPE_PROCESSES
			 : option == 't' ? SCOPE_THREADS
			 : option == 'a' ? SCOPE_ALL
					 : SCOPE_CGROUP;
	*scopes |= 1u << capture->scope;
	if (option == 'p')
		return option_expect(pid_list_parse(optarg, &capture->ids), "-p",
				     "process ids, such as 1234,1240");
	if (option == 't')
		return option_expect(pid_list_parse(optarg, &capture->ids), "-t",
				     "thread ids, such as 1234,1240");
	if (option == OPTION_CGROUP && take_replacing(capture->cgroup, optarg))
		return error_set(EINVAL,
				 "--cgroup is given twice; give one cgroup that holds both");
	return 0;
}

static int registers_parse(struct register_list *registers)
{
	struct register_machine machine = register_machine_probe();

	if (strcasecmp(optarg, "help") != 0)
		return register_list_parse(registers, optarg, &machine);
	register_help_print();
	return 1;
}

static int period_parse(struct record_options *options)
{
	uint64_t *period = &options->capture.period;

	/* The unit must be ns, us, ms or s, since "1m" could as well be a million events. */
	options->period_is_time = strpbrk(optarg, "sS");
	return option_expect(
		options->period_is_time ? parse_duration(optarg, period) && *period
					: parse_number(optarg, 1, INT64_MAX, period),
		"-c",
		"a whole number of events, such as 1000000, or for a clock a time such as 10ms");
}

int record_option_parse(void *context, int option)
{
	struct record_options *options = context;
	struct capture_options *capture = &options->capture;

	switch (option) {
	case 'F':
		return option_expect(parse_number(optarg, 1, INT_MAX, &capture->frequency), "-F",
				     "a whole number of samples a second, such as 99");
	case 'c':
		return period_parse(options);
	case 'e':
		return option_expect(
			event_parse(optarg, &capture->event), "-e",
			"an event such as cpu-clock, cycles or page-faults (see `perf list hw sw cache`)");
	case 'd':
		return option_expect(
			parse_duration(optarg, &options->duration) && options->duration, "-d",
			duration_wanted(optarg, "a time above 0, such as 10, 0.5 or 2min"));
	case OPTION_DELAY:
		return option_expect(parse_duration(optarg, &options->delay), "--delay",
				     duration_wanted(optarg, "a time such as 10, 0.5 or 2min"));
	case OPTION_MAX_STACK:
		return option_expect(
			parse_size(optarg, MIN_STACK, MAX_STACK_LIMIT, &capture->max_stack),
			"--max-stack", "a size from 256 to 16M, such as 64K");
	case OPTION_RING_SIZE:
		return option_expect(parse_size(optarg, 1, MAX_RING_SIZE, &capture->ring_size),
				     "--ring-size", "a size up to 1G, such as 32M");
	case OPTION_THREADS:
		return option_expect(
			parse_number(optarg, 0, MAX_THREADS, &options->pipeline.threads),
			"--threads", "a whole number up to 32, or 0 to choose it from the rate");
	case OPTION_THUMB_FP: {
		int choice = choice_find(optarg, (const char *[]){ "auto", "r7", "r11", NULL });

		options->pipeline.unwinding.thumb_fp = choice;
		return option_expect(choice >= 0, "--thumb-fp", "auto, r7 or r11");
	}
	case OPTION_UNWIND: {
		int method = choice_find(optarg, (const char *[]){ "auto", "dwarf", "fp", NULL });

		options->pipeline.unwinding.method = method;
		return option_expect(method >= 0, "--unwind", "auto, dwarf or fp");
	}
	case 'o':
		options->output = optarg;
		return option_expect(*optarg, "-o", "the name of a file");
	case OPTION_SAMPLES:
		options->samples = optarg;
		capture->reads_registers = true;
		return option_expect(*optarg, "--samples", "the name of a file");
	case OPTION_REGISTERS:
		return registers_parse(&capture->registers);
	case OPTION_REGISTER_LABELS:
		options->pipeline.register_labels = capture->reads_registers = true;
		return 0;
	case OPTION_USER:
		options->user = optarg;
		return 0;
	case OPTION_NO_KERNEL:
		capture->kernel_frames = false;
		return 0;
	case OPTION_NO_LINES:
		options->lines = false;
		return 0;
	case 'h':
		fputs(usage, stdout);
		return 1;
	case 'V':
		puts("unspool " VERSION);
		return 1;
	default:
		return target_parse(capture, option, &options->scopes);
	}
}

int record_options_finish(struct record_options *options, char **command)
{
	unsigned int scopes = options->scopes | (*command ? 1u << SCOPE_COMMAND : 0);

	options->command = *command ? command : NULL;
	if (!scopes)
		return error_set(EINVAL,
				 "nothing to profile; give `-- COMMAND`, -p, -t, --cgroup or -a");
	if (scopes & (scopes - 1))
		return error_set(
			EINVAL,
			"more than one kind of target; give one of `-- COMMAND`, -p, -t, --cgroup and -a (-d sets a time)");
	if (options->user && !options->command)
		return error_set(
			EINVAL,
			"--user says who runs a command, but there is none; add `-- COMMAND`, or leave --user out");
	if (options->capture.frequency && options->capture.period)
		return error_set(EINVAL, "-F and -c both set the rate; give one of them");
	if (options->period_is_time && !event_is_clock(&options->capture.event))
		return error_set(EINVAL,
				 "-c gives a time, but %s is not a clock; give a number of events",
				 options->capture.event.name);
	if (options->capture.registers.count && !options->samples &&
	    !options->pipeline.register_labels)
		return error_set(
			EINVAL,
			"the registers have nowhere to go; add --samples FILE, or --reg-labels");
	if (options->pipeline.register_labels && !options->capture.registers.count)
		return error_set(EINVAL, "--reg-labels needs some registers; add --regs LIST");
	if (options->pipeline.threads > 1 &&
	    (options->samples || options->pipeline.register_labels))
		return error_set(
			EINVAL,
			"--samples and --regs need the samples in order; leave --threads out");
	return 0;
}

void record_options_init(struct record_options *options)
{
	*options = (struct record_options){
		.capture = { .max_stack = DEFAULT_MAX_STACK, .kernel_frames = true },
		.output = "profile.pb.gz",
		.lines = true,
	};
	event_parse("cpu-clock", &options->capture.event);
}

int record_options_parse(struct record_options *options, int argc, char **argv)
{
	struct capture_options *capture = &options->capture;

	record_options_init(options);

	int r = options_parse(argc, argv, "record", RECORDING_SHORT_OPTIONS "F:e:V", long_options,
			      record_option_parse, options);

	if (!capture->frequency && !capture->period)
		capture->frequency = DEFAULT_FREQUENCY;
	return r ?: record_options_finish(options, argv + optind);
}

void record_options_deinit(struct record_options *options)
{
	free(options->capture.ids.items);
	free(options->capture.registers.items);
}
