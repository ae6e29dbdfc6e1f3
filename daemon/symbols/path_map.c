#include "daemon/symbols/path_map.h"

#include "daemon/base/text.h"

void path_map_deinit(struct path_map *map)
{
	array_for_each(rule, map) {
		free(rule->from);
		free(rule->to);
	}
	free(map->items);
}

bool path_map_add(struct path_map *map, const char *text)
{
	const char *equals = strchr(text, '=');

	if (!equals || !equals[1])
		return false;

	/* A shell does not expand the ~ after an equals sign. */
	const char *home = getenv("HOME"), *in_home = text_after(equals + 1, "~/");
	size_t length = equals - text;

	while (length && text[length - 1] == '/')
		length--;
	array_append(map,
		     (struct path_rule){ allocated(strndup(text, length)),
					 home && in_home ? string_format("%s/%s", home, in_home)
							 : string_format("%s", equals + 1) });
	return true;
}

char *path_rule_apply(const struct path_rule *rule, const char *path)
{
	const char *rest = text_after(path, rule->from);

	if (!rest || (*rule->from && *rest && *rest != '/'))
		return NULL;
	rest += strspn(rest, "/");
	return string_format("%s%s%s", rule->to, *rest && !text_ends_with(rule->to, "/") ? "/" : "",
			     rest);
}
