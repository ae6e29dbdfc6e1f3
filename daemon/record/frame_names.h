/*
 * Names frames while a recording still runs. Add frames as they come, and ask for their names
 * later. The first question about a new frame names all the new ones, which costs hardly more than
 * naming one.
 */
#pragma once

#include "daemon/record/frame_locations.h"

/* Starts as zeros. It holds a reference to the image of each frame. */
struct frame_names {
	struct intern frames;
	ARRAY(uint32_t) locations; /* in `profile`, for each frame that has been named */
	struct profile *profile;
	struct symbolizer *symbolizer;
};

void frame_names_deinit(struct frame_names *names);
uint32_t frame_names_add(struct frame_names *names, struct frame frame);

/* The result is valid until the next call. The @options of the first call hold for all. */
const char *frame_name(struct frame_names *names, uint32_t id,
		       const struct symbolize_options *options);
