/* Writes the pane that shows annotations in a flame graph. Its script and style are in assets/. */
#pragma once

#include "daemon/views/annotation/annotator.h"

/*
 * Annotates the hottest functions, and returns markup for the end of the page's body, which the
 * caller frees. @annotator must have no annotations yet.
 */
char *pane_make(struct annotator *annotator);
