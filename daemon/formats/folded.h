/* Folded text: a line for each stack, "root;...;leaf COUNT". */
#pragma once

#include "daemon/profile/named_stacks.h"

/* Gives a profile of samples/count. Fails as pprof_parse() does. */
int folded_parse(const char *text, size_t size, struct profile **ret);

/*
 * The sample type whose values are written. It is the count of samples if each of those stands for
 * the same time, and otherwise the default type, whose values are the weights.
 */
size_t folded_type(const struct profile *profile);

/*
 * The lines are in order of their names; those of a difference are signed, and the largest come
 * first.
 */
void folded_write(struct named_stacks *stacks, FILE *file);
