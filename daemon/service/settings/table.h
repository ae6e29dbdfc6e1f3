/* The daemon's settings. Each has one name, which is both its key in the file and its option. */
#pragma once

#include "daemon/base/options.h"
#include "daemon/service/config.h"

/* The offsets are those of struct config. */
extern const struct option_spec settings[];

/* Returns the setting with that @name, in any letter case, or NULL. */
const struct option_spec *setting_find(const char *name);

/* Lists all names, between commas. The caller frees the text. */
char *setting_names(void);

/* Gives each setting in the zeroed @config its default. */
void settings_apply_defaults(struct config *config);

/*
 * Parses @value into @config. A message starts with @place. `*targets` counts the targets that one
 * file or one command line has set, since a second one is a mistake.
 */
int setting_apply(const struct option_spec *setting, const char *value, const char *place,
		  int *targets, struct config *config);
