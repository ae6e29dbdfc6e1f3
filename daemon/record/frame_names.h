/*
 * Names of functions while a recording still runs. Add sites as they come, and ask later: the first
 * question about a new one names all that are new, which costs hardly more than naming one.
 */
#pragma once

#include "daemon/symbols/symbolize.h"

/* Starts as zeros. It holds a reference to each image that it has a site in. */
struct site_names {
	struct intern sites; /* struct frame */
	ARRAY(uint32_t) locations;
	struct profile *profile; /* only for its locations */
};

void site_names_deinit(struct site_names *names);
uint32_t site_names_add(struct site_names *names, struct frame site);

/* Valid until the next call. */
const char *site_name(struct site_names *names, uint32_t id,
		      const struct symbolize_options *options);
