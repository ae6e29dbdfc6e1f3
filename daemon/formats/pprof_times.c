#include "daemon/formats/pprof_times.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/formats/protobuf_write.h"
#include "daemon/profile/times.h"

/* A weight takes far more memory than a time, so the weights have a limit of their own. */
#define MAX_WEIGHT_NUMBERS (1 << 25)
#define SHARE_BITS 6
#define MAX_SHARE_SHIFT 20 /* 2^20 ns is about a millisecond */

/*
 * No two waits are equally long to the nanosecond. Rounding their shares lets them have a weight in
 * common. It moves less than a millisecond from one wait to another, and changes no record's sum.
 */
static uint64_t share_round(uint64_t share)
{
	int shift = MIN(64 - __builtin_clzll(share | 1) - SHARE_BITS, MAX_SHARE_SHIFT);

	return shift <= 0 ? share : (((share >> (shift - 1)) + 1) >> 1) << shift;
}

/*
 * A file gives the end of a merge in whole milliseconds, and so up to one too early. No time may
 * lie after the end that the reader will see.
 */
static uint64_t milliseconds_of(const struct profile *profile, uint64_t time)
{
	uint64_t end = profile_end(profile);

	time = MIN(time, profile->account.start ? end - end % MILLISECOND : end);
	return (time - MIN(time, (uint64_t)profile->time)) / MILLISECOND;
}

static uint32_t weight_encode(const struct profile *profile, const struct sample_time *time,
			      struct intern *weights)
{
	const struct time_weight *weight = profile_time_weight(profile, time);
	size_t width = profile->sample_types.count;
	int64_t shares[MAX_TIMED_TYPES];

	for (size_t type = 0; type < width; type++) {
		const char *unit = profile_string(profile, profile->sample_types.items[type].unit);

		shares[type] =
			(int64_t)(strcmp(unit, "nanoseconds") ? weight->shares[type]
							      : share_round(weight->shares[type]));
	}
	return time_weight_add(weights,
			       milliseconds_of(profile, time->time + weight->length) -
				       milliseconds_of(profile, time->time),
			       shares, width);
}

static void weights_encode(const struct profile *profile, const struct sample_times *times,
			   struct encoded_times *encoded)
{
	scoped(intern_deinit) struct intern weights = { 0 };
	uint32_t id = 0;

	array_for_each(time, times) {
		size_t known = intern_count(&weights);

		if (time == times->items || time->weight != time[-1].weight ||
		    profile_time_weight(profile, time)->length)
			id = weight_encode(profile, time, &weights);
		varint_put(&encoded->fields[TIMES_FIELD_WEIGHT_IDS], id == known ? 0 : id + 1);
	}
	if (intern_count(&weights) == 1)
		encoded->fields[TIMES_FIELD_WEIGHT_IDS].count = 0;
	array_for_each(number, &weights.words)
		varint_put(&encoded->fields[TIMES_FIELD_WEIGHTS], *number);
}

struct encoded_times times_encode(const struct profile *profile)
{
	struct encoded_times encoded = { 0 };
	/* A recording's times are in order already, and a copy would cost as much as the encoding.
	 */
	scoped_free struct sample_times copy = times_are_in_order(&profile->times.list)
						       ? (struct sample_times){ 0 }
						       : profile_times_in_order(profile);
	const struct sample_times *times = copy.count ? &copy : &profile->times.list;
	/* For each record, its place in the file, counted from 1; or 0 until it has one. */
	scoped_free uint32_t *places = new_array(uint32_t, intern_count(&profile->samples));
	uint64_t last = 0;

	array_for_each(time, times) {
		uint64_t at = milliseconds_of(profile, time->time);

		varint_put(&encoded.fields[TIMES_FIELD_STEPS], at - take_replacing(last, at));
		varint_put(&encoded.fields[TIMES_FIELD_RECORDS], places[time->sample]);
		if (!places[time->sample]) {
			array_append(&encoded.order, time->sample);
			places[time->sample] = encoded.order.count;
		}
	}
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		if (!places[id])
			array_append(&encoded.order, id);
	}
	weights_encode(profile, times, &encoded);
	return encoded;
}

void encoded_times_deinit(struct encoded_times *times)
{
	for (size_t i = 0; i < TIMES_FIELDS_END; i++)
		free(times->fields[i].items);
	free(times->order.items);
}

struct decoder {
	struct profile *profile;
	struct cursor fields[TIMES_FIELDS_END];
	uint64_t last_millisecond; /* of the profile */
	ARRAY(uint32_t) weights;   /* the profile's id for each of the file's */
};

/* These complete the sentence "the times of its samples ...". */
#define MALFORMED "are malformed"
#define BACKWARDS "run backwards"
#define OUTSIDE "lie outside the profile"
#define MISMATCHED "do not match the counts"
#define TOO_MANY "are more than the limit"

static const char *fields_find(struct decoder *decoder, struct cursor message)
{
	struct field field;

	while (protobuf_next(&message, &field)) {
		if (field.number >= TIMES_FIELDS_END)
			continue;
		if (field.type != WIRE_BYTES || decoder->fields[field.number].data)
			return MALFORMED;
		decoder->fields[field.number] = field.content;
	}
	return message.failed ? MALFORMED : NULL;
}

static const char *weights_decode(struct decoder *decoder)
{
	struct cursor *numbers = &decoder->fields[TIMES_FIELD_WEIGHTS];
	struct profile *profile = decoder->profile;
	size_t width = profile->sample_types.count;
	int64_t shares[MAX_TIMED_TYPES];

	while (cursor_left(numbers)) {
		uint64_t length = protobuf_varint(numbers);

		for (size_t type = 0; type < width; type++)
			shares[type] = (int64_t)protobuf_varint(numbers);
		if (numbers->failed)
			return MALFORMED;
		if (length > decoder->last_millisecond)
			return (int64_t)length < 0 ? BACKWARDS : OUTSIDE;
		if (decoder->weights.count * (1 + width) >= MAX_WEIGHT_NUMBERS)
			return TOO_MANY;
		array_append(&decoder->weights,
			     time_weight_add(&profile->times.weights, length * MILLISECOND, shares,
					     width));
	}
	return NULL;
}

/* Reads an index, of which 0 stands for the next that has not been used. */
static uint64_t index_decode(struct cursor *numbers, uint64_t *used)
{
	uint64_t number = protobuf_varint(numbers);

	return number ? number - 1 : (*used)++;
}

static const char *list_decode(struct decoder *decoder, const uint32_t *records, size_t count)
{
	struct profile *profile = decoder->profile;
	struct cursor *steps = &decoder->fields[TIMES_FIELD_STEPS];
	struct cursor *places = &decoder->fields[TIMES_FIELD_RECORDS];
	struct cursor *ids = &decoder->fields[TIMES_FIELD_WEIGHT_IDS];
	bool has_ids = cursor_left(ids);
	uint64_t at = 0, tie = 0, records_used = 0, weights_used = 0;

	while (cursor_left(steps)) {
		uint64_t step = protobuf_varint(steps),
			 record = index_decode(places, &records_used);
		uint64_t weight = has_ids ? index_decode(ids, &weights_used) : 0;

		if (steps->failed || ids->failed || weight >= decoder->weights.count)
			return MALFORMED;
		if (places->failed || record >= count)
			return MISMATCHED;
		if (step > decoder->last_millisecond - at)
			return (int64_t)step < 0 ? BACKWARDS : OUTSIDE;
		if (profile->times.list.count == MAX_TIMES)
			return TOO_MANY;
		at += step;
		/* The samples of one millisecond are a nanosecond apart, to keep their order. */
		tie = step || !profile->times.list.count ? 0 : MIN(tie + 1, MILLISECOND - 1);

		struct sample_time time = { profile->time + (int64_t)(at * MILLISECOND),
					    records[record], decoder->weights.items[weight] };
		uint64_t length = profile_time_weight(profile, &time)->length;

		if (length / MILLISECOND > decoder->last_millisecond - at)
			return OUTSIDE;
		/* A wait stays on its millisecond, so that it does not reach into the next. */
		time.time += length ? 0 : (int64_t)tie;
		array_append(&profile->times.list, time);
	}
	return cursor_left(places) || cursor_left(ids) ? MISMATCHED : NULL;
}

/* A record's shares of a type must add up to its value, but for what share_round() has changed. */
static const char *sums_check(const struct profile *profile, size_t type)
{
	size_t count = intern_count(&profile->samples);
	scoped_free double *sums = new_array(double, count);
	const char *unit = profile_string(profile, profile->sample_types.items[type].unit);
	double tolerance = strcmp(unit, "nanoseconds") ? 1e-12 : 4.0 / (1 << SHARE_BITS);

	array_for_each(time, &profile->times.list)
		sums[time->sample] += (double)profile_time_weight(profile, time)->shares[type];
	for (size_t id = 0; id < count; id++) {
		double size = (double)value_size(profile_values(profile, id)[type]);

		if (sums[id] < size * (1 - tolerance) || sums[id] > size * (1 + tolerance))
			return MISMATCHED;
	}
	return NULL;
}

void times_decode(struct profile *profile, struct cursor message, const uint32_t *records,
		  size_t count)
{
	uint64_t end = profile_end(profile);
	struct decoder decoder = { profile, .last_millisecond = milliseconds_of(profile, end) };
	const char *damage = profile->time < 0 || profile->duration < 0 || end > INT64_MAX - SECOND
				     ? OUTSIDE
				     : fields_find(&decoder, message);

	if (!damage && profile->sample_types.count > MAX_TIMED_TYPES)
		damage = TOO_MANY;
	damage = damage ?: weights_decode(&decoder);
	damage = damage ?: list_decode(&decoder, records, count);
	for (size_t type = 0; type < profile->sample_types.count; type++)
		damage = damage ?: sums_check(profile, type);
	free(decoder.weights.items);
	profile->times.state = TIMES_KNOWN;
	if (!damage)
		return;
	profile_drop_times(profile, TIMES_DAMAGED);
	profile->times.damage = damage;
}
