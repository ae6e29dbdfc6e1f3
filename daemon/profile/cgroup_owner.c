#include "daemon/profile/cgroup_owner.h"

#include <stdbool.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "unwind/cursor.h"

#define CONTAINER_ID_LENGTH 64

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) > strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

char *cgroup_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	scoped_free char *copy = allocated(strdup(path));
	char *rest = copy, *name;

	do
		name = strtok_r(rest, "/", &rest);
	while (name && ends_with(name, ".slice"));

	for (size_t i = 0; name && i < ARRAY_SIZE(kinds); i++) {
		/* systemd puts "_" before a name that could be one of the kernel's files. */
		if (ends_with(name, kinds[i]))
			return allocated(strdup(name + (*name == '_')));
	}
	return NULL;
}

char *cgroup_container_id(const char *path)
{
	scoped_free char *copy = allocated(strdup(path));
	char *rest = copy, *word;
	const char *previous = "", *found = NULL;

	/* conmon watches a container from outside it. */
	for (; (word = strtok_r(rest, "/-.:", &rest)); previous = word) {
		if (strlen(word) == CONTAINER_ID_LENGTH &&
		    !word[strspn(word, "0123456789abcdef")] && strcmp(previous, "conmon") != 0)
			found = word;
	}
	return found ? allocated(strdup(found)) : NULL;
}
