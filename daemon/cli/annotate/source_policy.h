/*
 * Decides whether a file may be shown as source.
 *
 * Whoever wrote a profile, a program or a script chose the paths of its sources, and may have
 * chosen /etc/shadow. unspool may run as root, and its output is passed on to other people.
 */
#pragma once

#include "daemon/cli/annotate/code_options.h"
#include "daemon/views/annotation/annotator.h"

struct source_request {
	const struct code_options *options;
	bool is_for_page; /* the text goes into a file that the user may pass on unread */
};

struct opened_source {
	const char *path;      /* by which it was opened */
	const char *real_path; /* without symbolic links */
	struct stat status;
	const struct bytes *text;
};

/* Returns why @file must not be shown, as a text that goes on from its path; or else NULL. */
const char *source_objection(const struct source_request *request, const struct code_file *code,
			     const struct opened_source *file);
