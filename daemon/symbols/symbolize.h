/* Gives sites their names, one image at a time, when a profile is written. */
#pragma once

#include "daemon/binary/kernel_text.h"
#include "daemon/profile/profile.h"
#include "unwind/unwind.h"

struct symbolize_options {
	bool lines; /* files, lines and inlined functions */
	/* "function" or "function [module]"; NULL if there is none. */
	const char *(*kernel_name)(void *context, uint64_t address);
	/* Fills in the text that holds a kernel address, if that is known. May be NULL. */
	void (*kernel_text)(void *context, uint64_t address, struct kernel_text *text);
	void *context;
	bool offline; /* no downloads, for a caller that cannot wait */
	/*
	 * Once the files of a user other than root have taken this long, the rest get no names. 0
	 * for no limit.
	 */
	uint64_t time_for_each_user;
	uint64_t deadline; /* CLOCK_MONOTONIC, or 0. Files that are not begun by then get no names.
			    */
};

/*
 * Adds a location to @profile for each of the distinct @sites, whose owners are images or NULL, and
 * stores its id in @locations. Main programs' mappings are added first, as pprof expects. The
 * profile's time, if set, tells which lines of a JIT map are older than all samples.
 */
void symbolize(struct profile *profile, const struct frame *sites, size_t count,
	       const struct symbolize_options *options, uint32_t *locations);
