#include "daemon/base/nearest.h"

#include <ctype.h>
#include <sys/param.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#define MAX_LENGTH 128
/* A name that holds the wanted one counts as this many edits away. */
#define CONTAINED_DISTANCE 2
/* A name that takes this many more edits than the best one is not listed. */
#define MAX_LEAD 2

/* Levenshtein's distance, in any letter case. It gives up as soon as that must exceed @limit. */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
	size_t length = strlen(b), row[MAX_LENGTH + 1], least = 0;

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a && least <= limit; a++) {
		size_t diagonal = row[0]++;

		least = row[0];
		for (size_t j = 1; j <= length; j++) {
			bool differs =
				tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t cost = MIN(MIN(row[j - 1], row[j]) + 1, diagonal + differs);

			diagonal = take_replacing(row[j], cost);
			least = MIN(least, cost);
		}
	}
	return least > limit ? least : row[length];
}

void nearest_deinit(struct nearest *nearest)
{
	while (nearest->count)
		free(nearest->best[--nearest->count].name);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	struct near_name *best = nearest->best;
	size_t limit =
		nearest->count < NEAREST_COUNT ? MAX_LENGTH : best[NEAREST_COUNT - 1].distance;

	if (!*name || strnlen(name, MAX_LENGTH + 1) > MAX_LENGTH)
		return;

	size_t distance = edit_distance(nearest->wanted, name, limit), at = 0;

	if (strcasestr(name, nearest->wanted))
		distance = MIN(distance, CONTAINED_DISTANCE);
	for (; at < nearest->count && best[at].distance <= distance; at++) {
		if (!strcmp(best[at].name, name))
			return;
	}
	if (at == NEAREST_COUNT || distance > limit)
		return;
	if (nearest->count == NEAREST_COUNT)
		free(best[--nearest->count].name);
	memmove(best + at + 1, best + at, (nearest->count++ - at) * sizeof(*best));
	best[at] = (struct near_name){ allocated(strdup(name)), distance };
}

char *nearest_list(const struct nearest *nearest)
{
	const struct near_name *best = nearest->best;
	char *list = NULL;

	for (size_t i = 0; i < nearest->count && best[i].distance <= best[0].distance + MAX_LEAD;
	     i++) {
		scoped_free char *name = text_printable(best[i].name);

		text_add_alternative(&list, name);
	}
	return list;
}
