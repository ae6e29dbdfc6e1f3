/*
 * The files of a recording that was made earlier, and perhaps on another machine.
 *
 * All that it tells of a file is a path and, at best, a build id. A file is looked for when a
 * sample first reaches it. Where there is a build id, a file with another is never used.
 * Without one, a file on this machine is not used if its inode or its age shows it to be another.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/binary/image.h"
#include "daemon/process/event.h"

/* perf keeps at most this much of a build id, and older versions fill the rest with zeros. */
#define RECORDED_BUILD_ID_SIZE 20

struct symfs {
	const char *folder; /* NULL for this machine's own files */
	int root;
	/* If so, another architecture's file is not the one that ran, whatever its path. */
	bool recorded_on_arm;
	uint64_t recorded_by; /* when the recording was last written; 0 if that is not known */

	struct intern paths, versions, images;
	ARRAY(struct recorded_build_id) build_ids; /* of each path */
	ARRAY(struct recorded_file) files;	   /* for each version, and each image */
	unsigned int missing;
};

/* @folder stands for the recorded machine's root. Close it in either case. */
int symfs_open(struct symfs *symfs, const char *folder);
void symfs_close(struct symfs *symfs);

/* Sets the build id for later mappings of @path. */
void symfs_expect(struct symfs *symfs, const char *path, const uint8_t *build_id, size_t size);

/* A new reference to the image of a mapping, not yet pinned; NULL for anonymous memory. */
struct image *symfs_image(struct symfs *symfs, const struct process_event *mapping);

/* Looks for the file of one of its images, once, and loads it. Warns if it is not to be had. */
void symfs_pin(struct symfs *symfs, struct image *image);

/* Whether @image was given a file with no build id to check it by. */
bool symfs_is_unverified(const struct symfs *symfs, const struct image *image);
