/* `unspool spe convert` */
#include <signal.h>

#include "daemon/base/log.h"
#include "daemon/cli/arguments.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/cli/spe/spe_result.h"
#include "daemon/os/paths.h"
#include "daemon/process/symfs.h"
#include "daemon/sources/spe/replay.h"

static const char usage[] =
	"Usage: unspool spe convert [OPTION]... FILE\n"
	"\n"
	"Turns the SPE data in a perf.data file or a raw buffer into pprof, and ranks its functions by\n"
	"misses and by idle SVE lanes. FILE may be - for stdin.\n"
	"\n"
	"  -o, --output FILE       where the profile goes (profile.pb.gz)\n"
	"      --symfs DIR         find binaries below this folder, as if it were the recorded\n"
	"                          machine's root; they are checked by build id\n"
	"      --kallsyms FILE     a copy of that machine's /proc/kallsyms, to name kernel code\n"
	"      --no-lines          leave out files, lines and inlined functions\n";

enum {
	OPTION_KALLSYMS = 256,
	OPTION_NO_LINES,
	OPTION_SYMFS,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "kallsyms", required_argument, NULL, OPTION_KALLSYMS },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "output", required_argument, NULL, 'o' },
	{ "symfs", required_argument, NULL, OPTION_SYMFS },
	{ 0 },
};

struct convert_options {
	const char *output, *symfs, *kallsyms;
	bool lines;
};

static int option_parse(void *context, int option)
{
	struct convert_options *options = context;

	switch (option) {
	case 'o':
		options->output = optarg;
		return option_expect(*optarg, "-o", "the name of a file");
	case OPTION_SYMFS:
		options->symfs = optarg;
		return 0;
	case OPTION_KALLSYMS:
		options->kallsyms = optarg;
		return 0;
	case OPTION_NO_LINES:
		options->lines = false;
		return 0;
	default:
		fputs(usage, stdout);
		return 1;
	}
}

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
	/* A failure here costs only names. */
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

	if (r == 0 && !timeline.tally.operations && file->raw)
		r = error_set(
			ENODATA,
			"%s is not perf.data, and holds no whole SPE record; give a perf.data file or a raw SPE buffer",
			file->input.name);
	r = r ?: kernel_symbols_read(&kallsyms, options->kallsyms, file, &timeline);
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
	return (kallsyms ? output_check_input(output, kallsyms) : 0)
		       ?: output_check_format(output->path);
}

static int convert(const char *path, const struct convert_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(symfs_close) struct symfs symfs = { .root = -1 };
	scoped(spe_file_close) struct spe_file file = { .input.fd = -1 };
	int r = output_file_open(&output, options->output, "-o");

	r = r ?: symfs_open(&symfs, options->symfs);
	r = r ?: spe_file_open(&file, path);
	r = r ?: output_check(&output, &file, options->kallsyms);
	return r ?: file_convert(&file, &symfs, &output, options);
}

int spe_convert_main(int argc, char **argv)
{
	struct convert_options options = { .output = "profile.pb.gz", .lines = true };
	int r = options_parse(argc, argv, "spe convert", ":ho:", long_options, option_parse,
			      &options);

	/* Each binary with a sample stays open until it is named. */
	open_file_limit_raise();
	signal(SIGXFSZ, SIG_IGN);
	r = r ?: spe_operand_check(argc, argv) ?: convert(argv[optind], &options);
	return log_failure(r) < 0 ? EXIT_OWN_FAILURE : 0;
}
