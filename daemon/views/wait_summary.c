#include "daemon/views/wait_summary.h"

#include "daemon/base/text.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/views/stack_names.h"
#include "daemon/views/wait_place.h"

size_t state_sums_largest(const struct state_sums *sums, double *share)
{
	size_t largest = 0;
	double whole = 0;

	for (size_t state = 0; state < STATE_NAME_COUNT; state++) {
		whole += sums->of[state];
		largest = sums->of[state] > sums->of[largest] ? state : largest;
	}
	*share = whole > 0 ? sums->of[largest] / whole : 0;
	return largest;
}

char *state_sums_describe(const struct state_sums *sums)
{
	struct state_sums rest = *sums;
	double whole = 0, share;
	char *text = NULL;

	for (size_t state = 0; state < ARRAY_SIZE(sums->of); state++)
		whole += sums->of[state];
	for (size_t state; state = state_sums_largest(&rest, &share), share > 0; rest.of[state] = 0)
		text_append(&text, ", ", "%s %.1f%%", state_names[state],
			    100 * rest.of[state] / whole);
	return text;
}

static int longer_first(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;

	return COMPARE(b->time, a->time) ?: strcmp(a->place, b->place);
}

struct wait_rows wait_rows_make(const struct profile *profile, size_t type, bool of_idle)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(profile);
	scoped(intern_deinit) struct intern keys = { 0 };
	struct wait_rows rows = { 0 };

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		size_t state = label_set_state(profile, profile_sample(profile, id)->label_set);
		int64_t time = profile_values(profile, id)[type];

		if (state == RUNNING_INDEX || state == STATE_NAME_COUNT || time <= 0 ||
		    sample_is_idle(profile, id) != of_idle)
			continue;

		scoped_free char *place = wait_place(&stacks, id);
		scoped_free char *key = string_format("%zu %s", state, place);
		uint32_t index = intern_add_string(&keys, key);

		if (index >= rows.count)
			array_append(&rows,
				     (struct wait_row){ take(place), state, .heaviest = id });

		struct wait_row *row = &rows.items[index];

		row->time = value_add(row->time, time);
		if (time > profile_values(profile, row->heaviest)[type])
			row->heaviest = id;
	}
	array_sort(&rows, longer_first);
	return rows;
}

void wait_rows_deinit(struct wait_rows *rows)
{
	array_for_each(row, rows)
		free(row->place);
	free(rows->items);
}
