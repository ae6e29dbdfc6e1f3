/* Chooses, for one site, the best source of a row. */
#pragma once

#include "unwind/code/analysis.h"
#include "unwind/policy.h"

struct row_sources {
	struct unwind_policy policy;
	struct analysis analysis;
};

/* Whether a signal handler returns there. */
bool location_is_trampoline(const struct code_location *site);

/* The result depends on the site and the policy alone, so it may be cached. */
enum unwind_status location_find_row(struct row_sources *sources, const struct code_location *site,
				     struct row *row);
