/* Reads the configuration file, which has lines of the form `key = value`. */
#pragma once

#include "daemon/service/config.h"

/* Applies the file's settings to @config. A message names the file and the line. */
int config_file_read(struct config *config, const char *path, bool may_be_missing);
