/* Sums a profile's samples by their state and by the place at which they waited. */
#pragma once

#include "daemon/profile/waits.h"

/* The sums of one sample type. The last is of the samples without a state. */
struct state_sums {
	double of[STATE_NAME_COUNT + 1];
};

/* Returns a text such as "sleeping 80.0%, running 20.0%", or NULL. The caller frees it. */
char *state_sums_describe(const struct state_sums *sums);
/* Returns the state with the largest sum, and stores its part of the whole in @share. */
size_t state_sums_largest(const struct state_sums *sums, double *share);

struct wait_row {
	char *place;
	size_t state;
	int64_t time;
	uint32_t heaviest; /* the sample that adds most */
};

struct wait_rows {
	struct wait_row *items;
	size_t count, capacity;
};

/* Lists the waits that are idle, or those that are not, by the sample type @type, longest first. */
struct wait_rows wait_rows_make(const struct profile *profile, size_t type, bool of_idle);
void wait_rows_deinit(struct wait_rows *rows);
