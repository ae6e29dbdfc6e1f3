#include "daemon/cli/spe/spe_result.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/profile/notices.h"
#include "daemon/record/window_profile.h"
#include "daemon/symbols/stripped_files.h"

#define RANKED_COUNT 10
#define MAX_NAME_WIDTH 100
/* A percentage of fewer operations than this is mostly chance, so it ranks after the others. */
#define ENOUGH_OPERATIONS 10

static uint64_t uncertain_count(const struct profile *profile, const char *value)
{
	size_t set_count = intern_count(&profile->label_sets);
	scoped_free bool *matches = new_array(bool, set_count);
	uint64_t count = 0;

	for (size_t set = 0; set < set_count; set++) {
		const struct profile_label *label =
			profile_find_label(profile, set, UNCERTAIN_LABEL);

		matches[set] = label && !strcmp(profile_string(profile, label->text), value);
	}
	for (size_t i = 0; i < intern_count(&profile->samples); i++) {
		if (matches[profile_sample(profile, i)->label_set])
			count += profile_values(profile, i)[SPE_VALUE_OPERATIONS];
	}
	return count;
}

static void uncertainties_add(struct profile *profile)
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
		uint64_t count = uncertain_count(profile, kinds[i].value);
		scoped_free char *text =
			string_format("%" PRIu64 " operations %s (label " UNCERTAIN_LABEL "=%s)",
				      count, kinds[i].problem, kinds[i].value);

		if (count)
			profile_add_uncertainty(profile, text, kinds[i].cure);
	}
}

static void functions_sum(struct spe_result *result)
{
	const struct profile *profile = result->profile;
	scoped(intern_deinit) struct intern names = { 0 };

	for (size_t i = 0; i < intern_count(&profile->samples); i++) {
		const struct profile_location *location =
			profile_location(profile, profile_sample(profile, i)->locations[0]);
		string_id name = profile_function(profile, location->lines[0].function)->name;
		uint32_t id = intern_add(&names, &name, sizeof(name));

		if (id >= result->functions.count)
			array_append(&result->functions,
				     (struct spe_function_sums){ .name = name });
		for (size_t value = 0; value < SPE_VALUE_COUNT; value++)
			result->functions.items[id].of[value] += profile_values(profile, i)[value];
	}
}

/* Removes the last sample type, which only the summary uses. */
static void idle_lanes_remove(struct profile *profile)
{
	size_t kept = SPE_VALUE_IDLE_LANES, sample_count = intern_count(&profile->samples);

	for (size_t i = 0; i < sample_count; i++)
		memmove(profile->values.items + i * kept, profile_values(profile, i),
			kept * sizeof(int64_t));
	profile->sample_types.count = kept;
	profile->values.count = sample_count * kept;
}

void spe_result_make(struct spe_result *result, const struct window *window, struct spe_source *spe,
		     const struct spe_faults *faults, struct kallsyms *kallsyms,
		     struct symbolize_options naming)
{
	const struct account counts = {
		.has_spe = true,
		.spe = { spe->operations, faults->cut_records + faults->records_without_pc,
			 faults->bad_bytes, faults->losses.truncated_chunks,
			 faults->losses.collided_chunks },
	};

	spe->source.kernel_names = (struct kernel_names){ kallsyms_find, kallsyms };
	result->profile = window_profile(window, &spe->source, naming);
	result->operations = spe->operations;
	result->unmapped_operations = spe->unmapped_operations;
	functions_sum(result);
	idle_lanes_remove(result->profile);
	account_add(&result->profile->account, &counts);
	uncertainties_add(result->profile);
}

void spe_result_deinit(struct spe_result *result)
{
	profile_free(result->profile);
	free(result->functions.items);
}

static int more_misses_first(const void *left, const void *right)
{
	const struct spe_function_sums *a = left, *b = right;

	for (size_t sum = SPE_VALUE_L1_MISSES; sum <= SPE_VALUE_MISPREDICTED; sum++) {
		if (a->of[sum] != b->of[sum])
			return COMPARE(b->of[sum], a->of[sum]);
	}
	return COMPARE(a->name, b->name);
}

static double percent(const struct spe_function_sums *function, enum spe_value part,
		      enum spe_value whole)
{
	return 100.0 * (double)function->of[part] / (double)(function->of[whole] ?: 1);
}

static int more_idle_first(const void *left, const void *right)
{
	const struct spe_function_sums *a = left, *b = right;
	int64_t a_count = a->of[SPE_VALUE_SVE_OPERATIONS],
		b_count = b->of[SPE_VALUE_SVE_OPERATIONS];
	int order = COMPARE(b_count >= ENOUGH_OPERATIONS, a_count >= ENOUGH_OPERATIONS);

	if (!order)
		order = COMPARE(percent(b, SPE_VALUE_IDLE_LANES, SPE_VALUE_SVE_OPERATIONS),
				percent(a, SPE_VALUE_IDLE_LANES, SPE_VALUE_SVE_OPERATIONS));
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
		const int64_t *of = function->of;

		if (count == RANKED_COUNT ||
		    !(of[SPE_VALUE_L1_MISSES] | of[SPE_VALUE_LLC_MISSES] |
		      of[SPE_VALUE_TLB_MISSES] | of[SPE_VALUE_MISPREDICTED]))
			break;
		if (!count++)
			fputs("\n   L1 misses  LLC misses  TLB misses  mispredicts  operations  function\n",
			      stderr);
		fprintf(stderr, "%12" PRId64 "%12" PRId64 "%12" PRId64 "%13" PRId64 "%12" PRId64,
			of[SPE_VALUE_L1_MISSES], of[SPE_VALUE_LLC_MISSES], of[SPE_VALUE_TLB_MISSES],
			of[SPE_VALUE_MISPREDICTED], of[SPE_VALUE_OPERATIONS]);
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
		if (count == RANKED_COUNT || !function->of[SPE_VALUE_SVE_OPERATIONS])
			break;
		if (!count++)
			fputs("\n  idle lanes     partial       empty  SVE operations  function\n",
			      stderr);
		fprintf(stderr, "%11.1f%%%12" PRId64 "%12" PRId64 "%16" PRId64,
			percent(function, SPE_VALUE_IDLE_LANES, SPE_VALUE_SVE_OPERATIONS),
			function->of[SPE_VALUE_PARTIAL_PREDICATES],
			function->of[SPE_VALUE_EMPTY_PREDICATES],
			function->of[SPE_VALUE_SVE_OPERATIONS]);
		name_print(result, function);
	}
}

void spe_result_print(struct spe_result *result, const char *path)
{
	if (!result->operations) {
		log_message(
			0,
			"no operations were sampled; record for longer, or with a shorter period or fewer filters (%s is empty)",
			path);
		return;
	}
	log_message(0, "%" PRIu64 " operations, %" PRIu64 " outside any known mapping; wrote %s",
		    result->operations, result->unmapped_operations, path);
	if (!result->has_missing_files)
		stripped_files_log(result->profile, SPE_VALUE_OPERATIONS);
	misses_print(result);
	idle_lanes_print(result);
	next_step_print(path, "--sample-type l1_misses");
}
