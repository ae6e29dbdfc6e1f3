/* Chooses, for one site, the best source of a row. */
#pragma once

#include "unwind/code/analysis.h"
#include "unwind/policy.h"

struct row_sources {
	struct unwind_policy policy;
	struct analysis analysis;
};

/* Whether a signal handler returns there. */
bool site_is_trampoline(const struct site *site);

/* The result depends on the site and the policy alone, so it may be cached. */
enum unwind_status site_find_row(struct row_sources *sources, const struct site *site,
				 struct row *row);
