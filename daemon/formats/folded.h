/* Reads and writes folded text, which has one line for each stack: "root;...;leaf COUNT". */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * Makes a profile with the one sample type "samples". The message of a failure is worded to follow
 * "cannot read FILE: ".
 */
int folded_parse(const char *text, size_t size, struct profile **ret);

/*
 * Returns the sample type whose values folded_write() writes. That is the count of samples if all
 * samples stand for the same time. Otherwise it is the default type, whose values are weights.
 */
size_t folded_type(const struct profile *profile);

/*
 * Writes the lines sorted by their names. The lines of a difference have signed counts, and the
 * largest come first. The caller checks @file for errors.
 */
void folded_write(struct named_stacks *stacks, FILE *file);
