/* Finds the one function that a user means. */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * Tries @text as a row of a report, a plain name, a symbol, the end of a qualified name and a
 * regular expression, in that order. Fails with -ENOENT and the nearest names if none of them fits
 * a function that has samples, and with another error if the first that fits has several.
 */
int function_choose(const struct named_stacks *stacks, const char *text, uint32_t *name);
