/*
 * Turns the frames of stacks into the locations of a profile. It gives each frame a mapping and an
 * address, and then runs the naming pass over them, with the images that the frames refer to.
 */
#pragma once

#include "daemon/symbols/symbolize.h"
#include "unwind/unwind.h"

/*
 * Adds a location with at least one line to @profile for each of the distinct @frames, and stores
 * its id in @locations. The mappings of main programs come first, as pprof expects.
 */
void frame_locations_add(struct profile *profile, const struct frame *frames, size_t count,
			 const struct symbolize_options *options, uint32_t *locations);

/* The same for a caller who names frames many times, and keeps a symbolizer between the calls. */
void frame_locations_add_with(struct symbolizer *symbolizer, struct profile *profile,
			      const struct frame *given, size_t count, uint32_t *locations);
