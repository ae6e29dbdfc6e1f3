/* How much naming should find out, where it may look, and how long it may take. */
#pragma once

#include "daemon/binary/kernel_text.h"

struct debug_dirs;
struct name_cache;
struct path_map;

/* Zeros ask for function names from the sampled files, their debug files and debuginfod. */
struct symbolize_options {
	bool lines;   /* also find files, lines and inlined functions */
	bool offline; /* download nothing, for a caller that cannot wait */
	/* Unless this is NULL, a file is also sought at its path in the profile, and by these
	 * rules. */
	const struct path_map *path_map;
	/* Find the lines of Go code even without `lines`, as Go's own table makes them cheap. */
	bool go_lines;
	struct debug_dirs *debug_dirs;
	struct name_cache *cache;

	struct kernel_names kernel;

	/*
	 * Once the files of a user other than root have taken this many nanoseconds, that user's
	 * other files get no names. 0 sets no limit.
	 */
	uint64_t time_for_each_user;

	/* Files not yet begun at this time of CLOCK_MONOTONIC get no names. 0 sets no limit. */
	uint64_t deadline;
};
