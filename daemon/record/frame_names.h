/*
 * Names of functions while a recording still runs. Add sites as they come, and ask later: the first
 * question about a new one names all that are new, which costs hardly more than naming one.
 */
#pragma once

#include "daemon/symbols/symbolize.h"

/* Starts as zeros. It holds a reference to each image that it has a site in. */
struct frame_names {
	struct intern sites; /* struct frame */
	ARRAY(uint32_t) locations;
	struct profile *profile; /* only for its locations */
};

void frame_names_deinit(struct frame_names *names);
uint32_t frame_names_add(struct frame_names *names, struct frame site);

/* Valid until the next call. */
const char *frame_name(struct frame_names *names, uint32_t id,
		       const struct symbolize_options *options);
