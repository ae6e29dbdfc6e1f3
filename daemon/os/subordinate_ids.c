#include "daemon/os/subordinate_ids.h"

#include <pthread.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

struct id_range {
	uid_t first, count;
};

static ARRAY(struct id_range) ranges; /* sorted */

/* Parses "OWNER:FIRST:COUNT". A range that includes root is ignored, since root has no limits. */
static bool range_parse(char *line, struct id_range *range)
{
	uint64_t first, count;

	strsep(&line, ":");
	if (!parse_number(strsep(&line, ":") ?: "", 1, UINT32_MAX, &first) ||
	    !parse_number(strsep(&line, "\n") ?: "", 1, UINT32_MAX - first, &count))
		return false;
	*range = (struct id_range){ first, count };
	return true;
}

static int range_compare(const void *left, const void *right)
{
	return COMPARE(((const struct id_range *)left)->first,
		       ((const struct id_range *)right)->first);
}

static void ranges_read(void)
{
	scoped(file_drop) FILE *file = fopen("/etc/subuid", "re");
	scoped_free char *line = NULL;
	struct id_range range;
	size_t capacity;

	while (file && getline(&line, &capacity, file) > 0) {
		if (range_parse(line, &range))
			array_append(&ranges, range);
	}
	array_sort(&ranges, range_compare);
}

static int range_locate(const void *key, const void *item)
{
	const struct id_range *range = item;
	uid_t user = *(const uid_t *)key;

	return user < range->first ? -1 : user - range->first >= range->count;
}

uid_t user_for_limits(uid_t user)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, ranges_read);
	if (!ranges.count)
		return user;

	const struct id_range *range =
		bsearch(&user, ranges.items, ranges.count, sizeof(*range), range_locate);

	return range ? range->first : user;
}
