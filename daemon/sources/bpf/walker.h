/*
 * The variant of the sampler that also saves the frames of interpreters (bpf/walker.bpf.c). A run
 * loads it when it first meets an interpreter.
 */
#pragma once

#include "daemon/sources/bpf/sampler.h"

struct walker;

/* Loads it, and puts it in the place of @sampler's own program. */
int walker_open(struct sampler *sampler, struct walker **result);
void walker_close(struct walker *walker);

/* Replaces the recipe of a process. A process that has ended gets none. */
void walker_set_recipe(struct walker *walker, pid_t pid, const struct recipe *recipe);
/* @walker may be NULL. Returns false if the process has no recipe. */
bool walker_find_recipe(struct walker *walker, pid_t pid, struct recipe *recipe);
