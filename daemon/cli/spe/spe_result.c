#include "daemon/cli/spe/spe_result.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/profile/caution.h"

#define RANKED_COUNT 10
#define MAX_NAME_WIDTH 100
/* A share of fewer operations than this is mostly chance, and ranks after the others. */
#define ENOUGH_OPERATIONS 10

static void cautions_add(struct profile *profile, const struct spe_tally *tally)
{
	static const struct {
		const char *value, *problem, *cure;
	} kinds[] = {
		{ UNCERTAIN_TIME,
		  "have no usable timestamp, and may be given to the wrong task or function",
		  "record with ts_enable=1, and without -k or --per-thread" },
		{ UNCERTAIN_BINARY,
		  "are named from files that may not be those that ran, as no build id was recorded",
		  "record with --buildid-mmap" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		uint64_t count = spe_tally_count_uncertain(tally, kinds[i].value);
		scoped_free char *text =
			string_format("%" PRIu64 " operations %s (label " UNCERTAIN_LABEL "=%s)",
				      count, kinds[i].problem, kinds[i].value);

		if (count)
			profile_add_caution(profile, text, kinds[i].cure);
	}
}

void spe_result_make(struct spe_result *result, const struct spe_timeline *timeline,
		     const struct spe_faults *faults, struct kallsyms *kallsyms, bool lines)
{
	struct symbolize_options naming = { .lines = lines,
					    .kernel_name = kallsyms_name,
					    .kernel_text = kallsyms_text,
					    .context = kallsyms };
	scoped_free char *counts = string_format(
		"spe: %" PRIu64 " operations, %" PRIu64 " incomplete records, %" PRIu64
		" bad bytes, %" PRIu64 " truncated chunks, %" PRIu64 " collided chunks",
		timeline->tally.operations, faults->cut_records + timeline->without_pc,
		faults->bad_bytes, faults->truncated_chunks, faults->collided_chunks);

	result->profile = spe_tally_profile(&timeline->tally, &naming, &result->functions);
	profile_add_comment(result->profile, counts);
	cautions_add(result->profile, &timeline->tally);
}

void spe_result_deinit(struct spe_result *result)
{
	profile_free(result->profile);
	free(result->functions.items);
}

static int more_misses_first(const void *left, const void *right)
{
	const struct spe_function_sums *a = left, *b = right;

	for (size_t sum = SUM_L1_MISSES; sum <= SUM_MISPREDICTED; sum++) {
		if (a->sums.of[sum] != b->sums.of[sum])
			return COMPARE(b->sums.of[sum], a->sums.of[sum]);
	}
	return COMPARE(a->name, b->name);
}

static double percent(const struct spe_function_sums *function, enum spe_sum part,
		      enum spe_sum whole)
{
	return 100.0 * (double)function->sums.of[part] / (double)(function->sums.of[whole] ?: 1);
}

static int more_idle_first(const void *left, const void *right)
{
	const struct spe_function_sums *a = left, *b = right;
	int64_t a_count = a->sums.of[SUM_SVE_OPERATIONS], b_count = b->sums.of[SUM_SVE_OPERATIONS];
	int order = COMPARE(b_count >= ENOUGH_OPERATIONS, a_count >= ENOUGH_OPERATIONS);

	order = order
			?: COMPARE(percent(b, SUM_IDLE_LANES, SUM_SVE_OPERATIONS),
				   percent(a, SUM_IDLE_LANES, SUM_SVE_OPERATIONS));
	return order ?: COMPARE(b_count, a_count) ?: COMPARE(a->name, b->name);
}

static void name_print(const struct spe_result *result, const struct spe_function_sums *function)
{
	scoped_free char *name =
		text_shortened(profile_string(result->profile, function->name), MAX_NAME_WIDTH);

	fprintf(stderr, "  %s\n", name);
}

static void misses_print(struct spe_result *result)
{
	size_t count = 0;

	array_sort(&result->functions, more_misses_first);
	array_for_each(function, &result->functions) {
		const int64_t *of = function->sums.of;

		if (count == RANKED_COUNT || !(of[SUM_L1_MISSES] | of[SUM_LLC_MISSES] |
					       of[SUM_TLB_MISSES] | of[SUM_MISPREDICTED]))
			break;
		if (!count++)
			fputs("\n   L1 misses  LLC misses  TLB misses  mispredicts  operations  function\n",
			      stderr);
		fprintf(stderr, "%12" PRId64 "%12" PRId64 "%12" PRId64 "%13" PRId64 "%12" PRId64,
			of[SUM_L1_MISSES], of[SUM_LLC_MISSES], of[SUM_TLB_MISSES],
			of[SUM_MISPREDICTED], of[SUM_OPERATIONS]);
		name_print(result, function);
	}
	if (!count)
		fputs("\nNo operation missed a cache or the TLB, or was mispredicted.\n", stderr);
}

static void idle_lanes_print(struct spe_result *result)
{
	size_t count = 0;

	array_sort(&result->functions, more_idle_first);
	array_for_each(function, &result->functions) {
		if (count == RANKED_COUNT || !function->sums.of[SUM_SVE_OPERATIONS])
			break;
		if (!count++)
			fputs("\n  idle lanes     partial       empty  SVE operations  function\n",
			      stderr);
		fprintf(stderr, "%11.1f%%%12" PRId64 "%12" PRId64 "%16" PRId64,
			percent(function, SUM_IDLE_LANES, SUM_SVE_OPERATIONS),
			function->sums.of[SUM_PARTIAL_PREDICATES],
			function->sums.of[SUM_EMPTY_PREDICATES],
			function->sums.of[SUM_SVE_OPERATIONS]);
		name_print(result, function);
	}
}

void spe_result_print(struct spe_result *result, const struct spe_timeline *timeline,
		      const char *path)
{
	const struct spe_tally *tally = &timeline->tally;

	if (timeline->without_pc)
		log_warning("records without a PC are left out: %" PRIu64, timeline->without_pc);
	if (timeline->symfs && timeline->processes->forgotten)
		log_warning(
			"mappings took more than %d MiB, so some processes lack theirs; record fewer processes, or for less time",
			MAX_MAPPINGS_BYTES >> 20);
	if (!tally->operations) {
		log_message(
			0,
			"no operations were sampled; record for longer, or with a shorter period or fewer filters (%s is empty)",
			path);
		return;
	}
	log_message(0, "%" PRIu64 " operations, %" PRIu64 " outside any known mapping; wrote %s",
		    tally->operations, spe_tally_count_unplaced(tally), path);
	misses_print(result);
	idle_lanes_print(result);
	next_step_print(path, "--sample-type l1_misses");
}
