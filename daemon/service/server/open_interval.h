/* Gives a range query what the daemon has sampled and not yet stored. */
#pragma once

#include "daemon/service/server/request.h"
#include "daemon/store/store_files.h"

/* The store's files, and the open interval, as they were at one moment. It starts as zeros. */
struct store_view {
	struct store_listing listing;
	int open_file; /* the profile of the open interval, if `has_open` */
	bool has_open;
	struct store_span open_span; /* up to which time that profile has all samples */
	const char *missing;	     /* a notice if the newest samples are missing */
};

/* The view has the open interval only if that starts before @until. */
int store_view_open(struct store_view *view, const struct request *request, uint64_t until);
void store_view_close(struct store_view *view);

int store_view_read_open(const struct store_view *view, struct profile **profile);

/* Returns the time from the first stored profile to the present. */
struct store_span store_view_span(const struct store_view *view, const struct request *request);
