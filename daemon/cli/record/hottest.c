#include "daemon/cli/record/hottest.h"

#include "daemon/base/text.h"
#include "daemon/profile/language.h"
#include "daemon/profile/waits.h"
#include "daemon/symbols/stripped_files.h"
#include "daemon/views/stack_names.h"

#define HOTTEST_COUNT 10
#define MAX_NAME_WIDTH 100

struct self_time {
	int64_t weight;
	uint32_t name;
};

static int heavier_first(const void *left, const void *right)
{
	const struct self_time *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->name, b->name);
}

/* Returns an id in `stacks->names`, or in the profile's strings if @stacks is NULL. */
static uint32_t leaf_name(const struct profile *profile, const struct named_stacks *stacks,
			  uint32_t sample)
{
	uint32_t leaf = profile_sample(profile, sample)->locations[0];

	if (stacks)
		return named_stacks_frame(stacks,
					  stacks->by_location.items[stacks->starts[leaf + 1] - 1])
			->name;
	return profile_function(profile, profile_location(profile, leaf)->lines[0].function)->name;
}

static void list_print(const struct profile *profile, const struct named_stacks *stacks)
{
	const struct intern *names = stacks ? &stacks->names : &profile->strings;
	size_t name_count = intern_count(names);
	scoped_free struct self_time *times = new_array(struct self_time, name_count);
	size_t type = profile_has_waits(profile) ? profile_find_type(profile, "cpu")
						 : profile_default_type(profile);
	int64_t total = 0;

	for (size_t i = 0; i < intern_count(&profile->samples); i++) {
		uint32_t name = leaf_name(profile, stacks, i);
		int64_t weight = profile_values(profile, i)[type];

		times[name].name = name;
		times[name].weight += weight;
		total += weight;
	}
	qsort(times, name_count, sizeof(*times), heavier_first);

	if (total)
		fprintf(stderr, "\n%8s  function\n",
			profile_has_waits(profile) ? "on a CPU" : "self");
	for (size_t i = 0; i < HOTTEST_COUNT && i < name_count && times[i].weight; i++) {
		scoped_free char *name =
			text_shortened(intern_key(names, times[i].name), MAX_NAME_WIDTH);

		fprintf(stderr, "  %5.1f%%  %s\n", 100.0 * (double)times[i].weight / (double)total,
			name);
	}
}

/*
 * A script's functions get the rows that the table gives them, since names such as <module> and
 * __init__ occur in many files. A native profile is spared the cost of finding rows.
 */
void hottest_print(const struct profile *profile)
{
	scoped(profile_drop) struct profile *folded = profile_fold_interpreter(profile);

	stripped_files_log(folded ?: profile, profile_default_type(profile));
	if (!folded) {
		list_print(profile, NULL);
		return;
	}

	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(folded);

	list_print(folded, &stacks);
}
