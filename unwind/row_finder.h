/* Finds the row for a code location, by asking the row sources of its module in order. */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/policy.h"
#include "unwind/row.h"

/* What one thread needs to find rows. The row sources use it too. */
struct row_finder {
	struct unwind_policy policy;
	struct analysis analysis;
};

/* The result depends only on the location and the policy, so it may be cached. */
enum unwind_status location_find_row(struct row_finder *finder,
				     const struct code_location *location, struct row *row);
