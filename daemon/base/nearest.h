/* Finds the names that someone who mistyped one may have meant. */
#pragma once

#include <stddef.h>

#define NEAREST_COUNT 5

/* It starts as zeros, apart from `wanted`. */
struct nearest {
	const char *wanted;
	size_t count;
	struct near_name {
		char *name;
		size_t distance;
	} best[NEAREST_COUNT];
};

void nearest_deinit(struct nearest *nearest);
void nearest_offer(struct nearest *nearest, const char *name);

/* Returns a printable list such as "a, b or c", which the caller frees; or NULL if there is none.
 */
char *nearest_list(const struct nearest *nearest);
