#include "daemon/profile/times.h"

#define MOVES_FOR_EACH 4

uint32_t time_weight_add(struct intern *weights, uint64_t length, const int64_t *values,
			 size_t width)
{
	uint64_t key[1 + MAX_TIMED_TYPES];

	key[0] = length;
	for (size_t type = 0; type < width; type++)
		key[1 + type] = value_size(values[type]);
	return intern_add(weights, key, (1 + width) * sizeof(*key));
}

void profile_drop_times(struct profile *profile, enum times_state why)
{
	free(profile->times.list.items);
	intern_deinit(&profile->times.weights);
	profile->times = (typeof(profile->times)){ .state = why };
}

static int time_compare(const void *left, const void *right)
{
	const struct sample_time *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->sample, b->sample);
}

/*
 * Samples arrive almost in order, so an insertion sort has little to move. If it has to move more
 * than a few places for each time, the list is of another kind, and gets a general sort.
 */
void times_sort(struct sample_times *times)
{
	size_t moves = 0;

	for (size_t i = 1; i < times->count && moves <= MOVES_FOR_EACH * times->count; i++) {
		struct sample_time time = times->items[i];
		size_t at = i;

		for (; at && times->items[at - 1].time > time.time; at--)
			times->items[at] = times->items[at - 1];
		times->items[at] = time;
		moves += i - at;
	}
	if (moves > MOVES_FOR_EACH * times->count)
		array_sort(times, time_compare);
}

bool times_are_in_order(const struct sample_times *times)
{
	for (size_t i = 1; i < times->count; i++) {
		if (times->items[i - 1].time > times->items[i].time)
			return false;
	}
	return true;
}

struct sample_times profile_times_in_order(const struct profile *profile)
{
	const struct sample_times *all = &profile->times.list;
	struct sample_times times = { 0 };

	if (all->count)
		memcpy(array_extend(&times, all->count), all->items,
		       all->count * sizeof(*all->items));
	times_sort(&times);
	return times;
}

int64_t value_part(int64_t value, double part, double whole)
{
	double size = (double)value_size(value) * (part / whole) + 0.5;

	if (part >= whole || size >= (double)value_size(value))
		return value;
	return value < 0 ? -(int64_t)size : (int64_t)size;
}

/*
 * Each time gets the difference between two running totals, so the errors of rounding do not add
 * up, and the last time of a record gets all that is left.
 */
int64_t *profile_time_values(const struct profile *profile, const struct sample_times *times,
			     size_t type)
{
	struct division {
		double whole, passed;
		int64_t given;
	};
	scoped_free struct division *records =
		new_array(struct division, intern_count(&profile->samples));
	int64_t *values = new_array(int64_t, times->count);

	array_for_each(time, times)
		records[time->sample].whole +=
			(double)profile_time_weight(profile, time)->shares[type];
	array_for_each(time, times) {
		struct division *record = &records[time->sample];

		record->passed += (double)profile_time_weight(profile, time)->shares[type];

		int64_t due = value_part(profile_values(profile, time->sample)[type],
					 record->passed, record->whole);

		values[time - times->items] = due - take_replacing(record->given, due);
	}
	return values;
}

void profile_move(struct profile *profile, int64_t time)
{
	int64_t shift = time - take_replacing(profile->time, time);

	array_for_each(sample, &profile->times.list)
		sample->time += shift;
}
