/*
 * Finds and reads the source files of an annotation. This is the only code that does so. It is in
 * cli/, which the service's code may not include, so no page that the service makes can hold
 * source.
 */
#pragma once

#include "daemon/cli/annotate/source_policy.h"

/* An annotator's `source_read`. Its `source_context` must be a struct source_request. */
void source_read(struct annotator *annotator, struct source_file *source);
