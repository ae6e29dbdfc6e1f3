/* The command line of `unspool daemon`. Its options are the settings, and a few more. */
#pragma once

#include "daemon/service/settings/load.h"

struct daemon_options {
	struct config_source source;
	bool check;
};

/* 0 to go on, 1 if it printed the help, or a negative errno after a message. */
int daemon_options_parse(struct daemon_options *options, int argc, char **argv);
void daemon_options_deinit(struct daemon_options *options);
