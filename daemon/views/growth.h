/* Checks whether a difference shows growth past a threshold, and beyond sampling noise. */
#pragma once

#include "daemon/views/top_rows.h"

struct grown_row {
	char *name;
	bool is_self;	/* its self has grown, and not only its total */
	double percent; /* that column's growth, as the table gives it */
	double factor;	/* that column on the newer side, divided by the base's */
};

struct growth {
	double threshold; /* in percent */
	char *obstacle;	  /* if the check cannot decide, the cause and the cure; otherwise NULL */

	bool total_has_grown;
	double total_percent;
	/* Those whose self has grown come first. Among the others, callees precede their callers.
	 */
	ARRAY(struct grown_row) rows;

	/* The total would have to grow by this percentage to be beyond noise. */
	double least_percent;
	const char *remark; /* from top_noise_remark() */
};

/* @obstacle is one that the caller knows of and the profile does not show, or NULL. */
struct growth growth_check(const struct profile *difference, const struct top_options *options,
			   double threshold, const char *obstacle);
void growth_deinit(struct growth *growth);

static inline bool growth_is_found(const struct growth *growth)
{
	return growth->total_has_grown || growth->rows.count;
}
