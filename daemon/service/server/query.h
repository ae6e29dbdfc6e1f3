/* Parses the arguments of /profile and /, which are a range of time and a filter. */
#pragma once

#include "daemon/profile/filter.h"
#include "daemon/service/server/request.h"

/* The keys of the labels that the daemon's samples have. The list ends with NULL. */
extern const char *const query_label_keys[];

/* Starts as zeros. The caller deinitialises the filter. */
struct query {
	uint64_t since, until; /* nanoseconds since 1970; equal for the profile of one instant */
	struct filter filter;
};

int query_parse(struct query *query, const struct request *request);
