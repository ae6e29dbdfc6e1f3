/* The arguments of /profile and /: a time range and a filter. */
#pragma once

#include "daemon/profile/filter.h"
#include "daemon/service/server/http.h"

/* The labels that the daemon's samples have, up to a NULL. */
extern const char *const query_label_keys[];

/* Starts as zeros. */
struct query {
	uint64_t since, until; /* nanoseconds since 1970; equal for the profile of one instant */
	struct filter filter;
};

/* On failure, returns -EINVAL and a message in *@error, which the caller frees. */
int query_parse(struct query *query, const struct request *request);
void query_deinit(struct query *query);
