/*
 * Fuzzes the readers of pprof, gperftools' format and folded text, all that uses the times of
 * samples, and every output format.
 */
#include "daemon/cli/output/output_format.h"
#include "daemon/formats/pprof_read.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/formats/profile_read.h"
#include "daemon/profile/activity.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/thin.h"
#include "daemon/profile/times.h"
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

#define ACTIVITY_SLOTS 7
#define THINNED_RECORDS 2

static struct profile *profile_copy(const struct profile *profile)
{
	scoped(copier_deinit) struct copier copier = copier_make_new(profile);

	copy_samples(&copier);
	return copier.to;
}

/* The sum wraps, so that it is the same in any order. */
static uint64_t total_of(const struct profile *profile, size_t type)
{
	uint64_t total = 0;

	for (size_t id = 0; id < intern_count(&profile->samples); id++)
		total += (uint64_t)profile_values(profile, id)[type];
	return total;
}

/* A file that is written with times must open with them. */
static void rereading_check(const struct profile *profile)
{
	scoped_fd file = pprof_write_memfd(profile);
	scoped(profile_drop) struct profile *read = NULL;

	if (lseek(file, 0, SEEK_SET) < 0 ||
	    (pprof_read(file, &read) == 0 && read->times.state == TIMES_DAMAGED))
		abort();
}

/* The two parts of a profile must add up to it. */
static void parts_check(const struct profile *profile, uint64_t middle)
{
	scoped(profile_drop) struct profile *early = profile_copy(profile);
	scoped(profile_drop) struct profile *late = profile_copy(profile);

	profile_cut(&early, 0, middle);
	profile_cut(&late, middle, UINT64_MAX);
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		if (total_of(early, type) + total_of(late, type) != total_of(profile, type))
			abort();
	}
	rereading_check(late);
	profile_merge(early, late);
	rereading_check(early);
}

static void times_use(const struct profile *profile)
{
	uint64_t length = profile_end(profile) - (uint64_t)profile->time;
	struct activity_slots slots = { 0, UINT64_MAX, length / ACTIVITY_SLOTS + 1 };
	scoped(profile_drop) struct profile *thinned = profile_copy(profile);

	profile_free(profile_activity(profile, slots));
	profile_thin_out(&thinned, THINNED_RECORDS);
	if (profile->times.state == TIMES_KNOWN)
		parts_check(profile, (uint64_t)profile->time + length / 3);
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
	times_use(profile);
	return 0;
}
