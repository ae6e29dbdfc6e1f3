/* Implements profile_cut() of times.h. */
#include <sys/param.h>

#include "daemon/profile/copy.h"
#include "daemon/profile/times.h"

#define NOT_COPIED UINT32_MAX

struct cut {
	uint64_t since, until;
	struct copier copier;
	struct sample_times times; /* all that the profile has, in order */
	/* For each of the times in the range: its index, and its values there. */
	ARRAY(uint32_t) kept;
	int64_t *values;
};

static void cut_deinit(struct cut *cut)
{
	copier_deinit(&cut->copier);
	free(cut->times.items);
	free(cut->kept.items);
	free(cut->values);
}

static uint64_t time_end(const struct cut *cut, const struct sample_time *time)
{
	return time->time + profile_time_weight(cut->copier.from, time)->length;
}

static void times_select(struct cut *cut)
{
	array_for_each(time, &cut->times) {
		if ((uint64_t)time->time < cut->until &&
		    MAX(time_end(cut, time), (uint64_t)time->time + 1) > cut->since)
			array_append(&cut->kept, time - cut->times.items);
	}
}

/* Returns how much of @value a wait from @start to @end has gathered at the time @at. */
static int64_t value_before(int64_t value, uint64_t start, uint64_t end, uint64_t at)
{
	return at <= start ? 0 : value_part(value, (double)(at - start), (double)(end - start));
}

static void values_divide(struct cut *cut, size_t type)
{
	const struct profile *from = cut->copier.from;
	scoped_free int64_t *whole = profile_time_values(from, &cut->times, type);
	int64_t *value = cut->values + type;

	array_for_each(index, &cut->kept) {
		const struct sample_time *time = &cut->times.items[*index];
		uint64_t end = time_end(cut, time);

		*value = end == (uint64_t)time->time
				 ? whole[*index]
				 : value_before(whole[*index], time->time, end, cut->until) -
					   value_before(whole[*index], time->time, end, cut->since);
		value += from->sample_types.count;
	}
}

static void records_copy(struct cut *cut)
{
	struct profile *to = cut->copier.to;
	size_t width = to->sample_types.count, count = intern_count(&cut->copier.from->samples);
	scoped_free uint32_t *copies = new_array(uint32_t, count);
	const int64_t *values = cut->values;

	memset(copies, 0xff, count * sizeof(*copies));
	array_for_each(index, &cut->kept) {
		const struct sample_time *time = &cut->times.items[*index];
		uint64_t start = MAX((uint64_t)time->time, cut->since);
		uint64_t length = MIN(time_end(cut, time), cut->until) - start;
		uint32_t *copy = &copies[time->sample];

		if (*copy == NOT_COPIED) {
			*copy = copy_sample(&cut->copier, time->sample, values);
		} else {
			for (size_t type = 0; type < width; type++)
				profile_values(to, *copy)[type] =
					value_add(profile_values(to, *copy)[type], values[type]);
		}
		array_append(&to->times.list,
			     (struct sample_time){
				     (int64_t)start, *copy,
				     time_weight_add(&to->times.weights, length, values, width) });
		values += width;
	}
}

/* The count is rounded up, so that no loss disappears. */
static uint64_t count_part(uint64_t count, double share)
{
	double part = (double)count * share;

	return share >= 1 || part >= 0x1p63 ? count
					    : (uint64_t)part + ((double)(uint64_t)part < part);
}

/* Lost samples have no times, so each part of the profile gets its share of them by its length. */
static void header_cut(const struct cut *cut)
{
	const struct profile *from = cut->copier.from;
	struct profile *to = cut->copier.to;
	struct account *account = &to->account;
	uint64_t old_end = profile_end(from);
	uint64_t start = MIN(MAX((uint64_t)from->time, cut->since), old_end);
	uint64_t end = MAX(MIN(old_end, cut->until), start);
	double share = (double)(end - start) / (double)((old_end - from->time) ?: 1);
	int64_t count = from->sample_types.count ? profile_sample_count(from) : 0;

	to->time = from->time ? (int64_t)start : 0;
	/* The duration of a merge is a sum, and is taken to be spread evenly over its span. */
	to->duration =
		account->start ? value_part(from->duration, share, 1) : (int64_t)(end - start);
	if (account->start) {
		account->start = start;
		account->end = end;
	}
	if (start > (uint64_t)from->time)
		account->lost_before = 0;
	account->written = (uint64_t)value_part((int64_t)account->written,
						count ? (double)profile_sample_count(to) : share,
						count ? (double)count : 1);
	account->taken = account->written;
	for (size_t i = 0; i < ACCOUNT_LOSS_COUNT; i++)
		account->taken += account->lost[i] = count_part(account->lost[i], share);
	/* A profile without a date always starts at 0. */
	if (!from->time) {
		array_for_each(time, &to->times.list)
			time->time -= (int64_t)start;
	}
}

void profile_cut(struct profile **profile, uint64_t since, uint64_t until)
{
	const struct profile *from = *profile;
	scoped(cut_deinit) struct cut cut = { since, until, copier_make_new(from),
					      .times = profile_times_in_order(from) };
	struct profile *to = cut.copier.to;

	times_select(&cut);
	cut.values = new_array(int64_t, cut.kept.count * from->sample_types.count);
	for (size_t type = 0; type < from->sample_types.count; type++)
		values_divide(&cut, type);
	/* While the copy is marked as having no times, the copier leaves them to us. */
	to->times.state = TIMES_UNKNOWN;
	records_copy(&cut);
	to->times.state = TIMES_KNOWN;
	header_cut(&cut);
	profile_replace(profile, to);
}
