/*
 * The formats that a profile can be written in.
 *
 * A new format is a writer in formats/ or views/, and one row of output_formats[]. That row gives
 * it its name in --format, its file extensions, and its place in the help and in messages.
 */
#pragma once

#include "daemon/views/flamegraph.h"
#include "daemon/views/top.h"

#define MAX_FORMAT_EXTENSIONS 6

/* A profile, and how to write it. */
struct output {
	const struct profile *profile;
	const struct output_format *format;
	const char *path;
	struct top_options top;
	struct flamegraph_options page;
};

struct output_format {
	const char *name;
	const char *description; /* completes "end the name in .html for ..." */
	const char *extensions[MAX_FORMAT_EXTENSIONS]; /* messages suggest the first */
	int (*write)(const struct output *output, FILE *file);

	const char *viewer; /* what opens such a file, if that takes another program */
	bool is_binary;
	bool is_readable;	/* `report` reads it too, and looks for it in folders */
	bool folds_interpreter; /* it hides the native frames of interpreters until asked */

	/* What the format holds. `report` drops the rest while it merges, which saves memory. */
	bool is_lossless;
	bool has_addresses; /* also of the frames that have names */
	bool has_all_types; /* otherwise it shows one sample type */
	bool has_times;	    /* of single samples */
	bool has_rows;	    /* it is made from the rows of views/top_rows.h */
	bool has_notices;   /* otherwise they go to stderr */
	enum {
		LINES_NEVER,
		LINES_ON_REQUEST, /* with --by line */
		LINES_ALWAYS,
	} lines;
	const char *const *label_keys; /* up to a NULL */
};

/* The last row has no name. */
extern const struct output_format output_formats[];

/* Returns NULL if there is no such format. */
const struct output_format *output_format_named(const char *name);

/*
 * Returns the format that the extension of @path stands for, in any letter case. If there is none,
 * it returns the format named @default_name, or NULL if that is NULL.
 */
const struct output_format *output_format_of_path(const char *path, const char *default_name);

/* Tells whether `report` takes a file of this name for a profile, when it reads a folder. */
bool output_name_is_profile(const char *name);

/* For output_file_write(): @content is a struct output. Leaves @fd open. */
int output_write(const void *content, int fd);
