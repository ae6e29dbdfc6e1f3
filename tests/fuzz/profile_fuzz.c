/* Fuzzes the readers of pprof, gperftools' format and folded text, and every output format. */
#include "daemon/cli/output/output_format.h"
#include "daemon/formats/profile_read.h"
#include "daemon/profile/merge.h"
#include "daemon/views/alignment.h"
#include "tests/fuzz/fuzz.h"

/* Compares the even samples of @profile with its odd ones, so that the two sides differ. */
static void halves_compare(const struct profile *profile)
{
	scoped(copier_deinit) struct copier newer = copier_make_new(profile);
	scoped(copier_deinit) struct copier older = copier_make_new(profile);
	scoped(profile_drop) struct profile *difference = profile_new();

	for (size_t id = 0; id < intern_count(&profile->samples); id++)
		copy_sample(id % 2 ? &older : &newer, id, profile_values(profile, id));
	profile_recount(older.to, 1000);
	profile_merge_reduced(difference, newer.to,
			      (struct copy_options){ .detail = DETAIL_LINES });
	profile_subtract(difference, older.to);
	profile_free(newer.to);
	profile_free(older.to);
	profile_align(&difference, true);
	top_write(difference, &(struct top_options){ .grain = TOP_BY_LINE }, fuzz_sink());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = fuzz_file(data, size);
	scoped(profile_drop) struct profile *profile = NULL;

	if (profile_read(fd, &profile) < 0 || !profile->sample_types.count)
		return 0;
	for (const struct output_format *format = output_formats; format->name; format++) {
		struct output output = { .profile = profile, .format = format };

		/* Writing the flame graph's scripts for every input would take most of the time. */
		if (format != output_format_named("html") || size % 8 == 0)
			output_write(&output, fileno(fuzz_sink()));
	}
	halves_compare(profile);
	return 0;
}
