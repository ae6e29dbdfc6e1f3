/*
 * Finds the files of a recording that was made earlier, and perhaps on another machine. The name is
 * that of perf's option --symfs.
 *
 * A recording identifies a file by its path and, at best, its build id. A file is looked for when a
 * sample first reaches it. If the build id was recorded, a file with another id is never used.
 * Otherwise, a file on this machine is rejected if its inode or its age shows that it was replaced.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/binary/image.h"
#include "daemon/process/event.h"

/* perf keeps at most this much of a build id, and older versions fill the rest with zeros. */
#define RECORDED_BUILD_ID_SIZE 20
#define VDSO_PATH "[vdso]"

struct symfs {
	const char *folder; /* NULL for this machine's own files */
	int root;
	/* The recording is from an Arm machine, so files for other architectures are rejected. */
	bool recorded_on_arm;
	uint64_t recorded_by; /* when the recording was last written; 0 if that is not known */
	const char *recorded_release; /* of the kernel; may be NULL or empty */
	const char *cure;	      /* for a missing file, if the command has no --symfs */
	/* Optional. The last resort for a file whose build id was recorded. */
	struct elf_file *(*find)(void *context, const char *build_id, const char *path);
	void *context;

	struct intern paths, versions, images;
	ARRAY(struct recorded_path) path_facts; /* indexed like `paths` */
	ARRAY(struct recorded_file) files;	/* indexed like both `versions` and `images` */
	unsigned int missing;			/* how many files were not found */
	/* The files that were used although nothing proves that they are the ones that ran. */
	unsigned int unproven;
	const struct image *first_unproven;
};

/* @folder stands for the recorded machine's root. Close @symfs even if this fails. */
int symfs_open(struct symfs *symfs, const char *folder);
void symfs_close(struct symfs *symfs);

/* Sets the build id for later mappings of @path. */
void symfs_expect(struct symfs *symfs, const char *path, const uint8_t *build_id, size_t size);

/* Returns the build id that is expected of @path, or "". It is valid until the next call here. */
const char *symfs_build_id(struct symfs *symfs, const char *path);

/*
 * Notes a mapping that symfs_image() will be asked for later. perf's header gives build ids by
 * path. They prove nothing for a path that has held several files, as in two containers or around
 * a rebuild, so there only the very inode that was mapped is used.
 */
void symfs_survey(struct symfs *symfs, const struct process_event *mapping);

/* A new reference to the image of a mapping, not yet pinned; NULL for anonymous memory. */
struct image *symfs_image(struct symfs *symfs, const struct process_event *mapping);

/*
 * Looks for the file of @image, unless it has done so before, and loads it. Warns if it is missing.
 */
void symfs_pin(struct symfs *symfs, struct image *image);
