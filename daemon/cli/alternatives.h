/* Builds a list such as "a, b or c", for a message that says what would be accepted. */
#pragma once

#include "daemon/base/memory.h"

/* Starts as zeros. */
struct alternatives {
	char *text;   /* "a, b or c", or NULL while the list is empty */
	char *commas; /* "a, b, c" */
};

static inline void alternatives_deinit(struct alternatives *list)
{
	free(list->text);
	free(list->commas);
}

static inline void alternatives_add(struct alternatives *list, const char *word)
{
	scoped(alternatives_deinit) struct alternatives old = *list;
	const char *before = old.commas ?: "";

	list->text = string_format("%s%s%s", before, old.commas ? " or " : "", word);
	list->commas = string_format("%s%s%s", before, old.commas ? ", " : "", word);
}
