/* The formats that a profile is written in. */
#pragma once

#include "daemon/views/flamegraph.h"
#include "daemon/views/top.h"

enum format {
	FORMAT_TOP,
	FORMAT_FOLDED,
	FORMAT_HTML,
	FORMAT_PPROF
};

/* In that order, and then NULL. */
extern const char *const format_names[];

/* What the extension of @path stands for, in any letter case; else @otherwise. */
enum format format_of_path(const char *path, enum format otherwise);

/*
 * Whether the name of @path promises a format that we do not write, as "flame.svg" and
 * "stacks.folded.gz" do. "profile", "cpu.out", "run.2" and mktemp's "tmp.Xq3dK9aLw2" promise none.
 */
bool format_is_foreign(const char *path);

struct output {
	const struct profile *profile;
	enum format format;
	struct top_options top;
	struct flamegraph_options page;
};

/* For output_file_write(): @content is a document. Returns a negative errno. Leaves @fd open. */
int output_write(const void *content, int fd);
