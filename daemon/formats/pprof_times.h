/*
 * Encodes and decodes the times of samples, which are a field of unspool's own in a pprof file.
 * docs/time.md describes the field.
 */
#pragma once

#include "daemon/base/bytes.h"
#include "daemon/profile/profile.h"
#include "unwind/cursor.h"

enum {
	TIMES_FIELD_STEPS = 1,
	TIMES_FIELD_RECORDS,
	TIMES_FIELD_WEIGHT_IDS,
	TIMES_FIELD_WEIGHTS,
	TIMES_FIELDS_END
};

struct encoded_times {
	struct bytes fields[TIMES_FIELDS_END]; /* each is a packed list of numbers */
	ARRAY(uint32_t) order; /* the ids of all records, in the order that the file must have */
};

/* For a profile without times, it only fills in the order. */
struct encoded_times times_encode(const struct profile *profile);
void encoded_times_deinit(struct encoded_times *times);

/*
 * Gives @profile the times in @message. @records has the id of each of the file's @count records.
 * This never fails: times that do not fit the profile leave it in the state TIMES_DAMAGED.
 */
void times_decode(struct profile *profile, struct cursor message, const uint32_t *records,
		  size_t count);
