/* The program or library that a mapping stands for, opened only when its code is wanted. */
#pragma once

#include "daemon/symbols/image_names.h"

struct code_file {
	const char *path, *build_id; /* as the profile has them */
	bool is_sought;
	/* NULL if no file is of that build. The file may be one that has only debug data. */
	struct image_names *names;
	bool is_at_path; /* it was found by its path, and not by its build id */
	char *problem;	 /* why there are no instructions, and the cure; NULL if there are some */
	char *remark;	 /* why the instructions may not be those that ran, or NULL */

	bool has_sought_checksums;
	struct bytes checksums; /* see source_checksums.h */
};

void code_file_free(struct code_file *file);

/*
 * Looks for the file, once: at its path, in --debug-dir, and through debuginfod. @recorded is when
 * the profile ended, or 0.
 */
void code_file_seek(struct code_file *file, const struct symbolize_options *options,
		    uint64_t recorded);

/* Whether the mapping holds a script or generated code, which no file has. */
bool code_file_is_generated(const struct code_file *file);
