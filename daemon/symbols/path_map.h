/* Says where files are on this machine, if they are not at the paths that a profile gives. */
#pragma once

#include <stdbool.h>

#include "daemon/base/memory.h"

struct path_rule {
	char *from, *to;
};

/* Starts as zeros. */
struct path_map {
	struct path_rule *items;
	size_t count, capacity;
};

void path_map_deinit(struct path_map *map);

/* Adds a rule of the form FROM=TO. Returns false if @text has no "=", or nothing after it. */
bool path_map_add(struct path_map *map, const char *text);

/*
 * Returns @path with TO in place of FROM, which must be whole parts at its start; or else NULL. An
 * empty FROM stands for the start of any path. The caller frees the result.
 */
char *path_rule_apply(const struct path_rule *rule, const char *path);
