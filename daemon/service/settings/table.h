/* The daemon's settings. Each has one name, which is both its key in the file and its option. */
#pragma once

#include "daemon/service/config.h"

struct setting {
	const char *heading; /* if the setting starts a group in the help */
	const char *name;
	char letter;
	const char *value_name; /* NULL if the value is yes or no */
	const char *initial;
	const char *help;
	const char *accepted; /* completes the message "...; give ACCEPTED" */
	bool (*parse)(const struct setting *setting, const char *text, void *field);
	size_t offset; /* of the field in struct config */
	uint64_t min, max;
};

/* The table ends with an entry that has no name. */
extern const struct setting settings[];

/*
 * Parses @value into @config. A message starts with @place. `*targets` counts the targets that one
 * file or one command line has set, since a second one is a mistake.
 */
int setting_apply(const struct setting *setting, const char *value, const char *place, int *targets,
		  struct config *config);
