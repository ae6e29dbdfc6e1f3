/* Makes a config from the defaults, the file and the options, and checks it as a whole. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/service/settings/table.h"

#define DEFAULT_CONFIG_PATH "/etc/unspool/unspool.conf"

/* A setting that was given on the command line. */
struct flag {
	const struct option_spec *setting;
	const char *value;
};

/* Where a config comes from. The daemon keeps this, so options override the file on reloads too. */
struct config_source {
	const char *path; /* NULL for the default file, which need not exist */
	ARRAY(struct flag) flags;
};

/* The caller frees `*result`. A message says what is wrong, where, and what would be accepted. */
int config_load(const struct config_source *source, struct config **result);
