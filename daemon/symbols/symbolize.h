/*
 * Naming: a pass over a profile whose locations are mappings and addresses.
 *
 * The file of a mapping is either given by the caller, who has recorded the profile, or found by
 * the mapping's build id, in --debug-dir or through debuginfod. A location keeps the names that it
 * has unless the file has better ones.
 *
 * A mapping claims to have functions only if its locations have names, because pprof and servers
 * try to name only the other mappings.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/profile/profile.h"
#include "daemon/symbols/symbolize_options.h"

/*
 * Different images can have equal mappings, as the generated code of two processes has. A caller
 * keeps them apart by a number in the upper bits of their flags, which the pass removes.
 */
#define MAPPING_INSTANCE(number) ((uint64_t)(number) << 32)

/* Remembers the files that it has found, and their names, from one profile to the next. */
struct symbolizer;

struct symbolizer *symbolizer_new(const struct symbolize_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

static inline void symbolizer_drop(struct symbolizer **symbolizer)
{
	symbolizer_free(*symbolizer);
}

const struct symbolize_options *symbolizer_options(const struct symbolizer *symbolizer);

/*
 * Adds each location of @from to @to, named, and stores its new id in @locations. Mappings keep
 * their order, and files are read in that order.
 *
 * @images has the image of each mapping of @from, or NULL for a mapping whose file is to be found
 * by its build id. The locations of an image hold its link-time addresses, and each of them gets a
 * function, if only a placeholder. The time of @to tells which lines of a JIT map are older than
 * all samples.
 */
void symbolize_locations(struct symbolizer *symbolizer, struct profile *to,
			 const struct profile *from, struct image *const *images,
			 uint32_t *locations);

/* Replaces *@profile by one with the names of the files that have its mappings' build ids. */
void symbolize_profile(struct symbolizer *symbolizer, struct profile **profile);

/*
 * Tells of a profile that will go to symbolize_profile(). Each file is then read once for all the
 * profiles that have been announced, and not once for each.
 */
void symbolizer_announce(struct symbolizer *symbolizer, const struct profile *profile);
