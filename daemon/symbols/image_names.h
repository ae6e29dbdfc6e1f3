/*
 * The names and lines that have been found for the addresses of one image.
 *
 * One lookup costs nearly as much as thousands, since it passes over whole tables. So addresses are
 * first requested, and then looked up together, each only once.
 */
#pragma once

#include "daemon/profile/copy.h"
#include "daemon/symbols/dwarf_worker.h"

struct image_names {
	struct symbol_files files;
	struct intern addresses;   /* link-time addresses, in the order of their requests */
	struct profile *profile;   /* holds only locations and their functions */
	ARRAY(uint32_t) locations; /* in `profile`, for each address that has been looked up */
	struct copier copier;	   /* out of `profile`; all mappings of one pass share it */
	bool has_lines;
	bool has_runtime_names; /* some came from a JIT map or from Go's table */
};

/* Takes a reference to @image. @path is the image's path in the profile. */
struct image_names *image_names_new(struct image *image, const char *path,
				    const struct symbolize_options *options);
void image_names_free(struct image_names *names);

/* Returns the index of @address in `locations`, which has it after the next lookup. */
uint32_t image_names_request(struct image_names *names, uint64_t address);

/*
 * Looks up the addresses that are new. Unless it @may_read the files, all of them get placeholders.
 * No sample is older than @since, in CLOCK_REALTIME, which matters for a JIT map.
 */
void image_names_look_up(struct image_names *names, struct dwarf_worker *worker, bool may_read,
			 uint64_t since);

/* Whether the names come from a source that lists all functions, unlike the dynamic symbols. */
bool image_names_are_complete(const struct image_names *names);
