/* The options that `annotate` and `report --source` share. */
#pragma once

#include "daemon/base/options.h"
#include "daemon/symbols/path_map.h"

enum x86_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL
};

/* Zeroed options are the defaults. */
struct code_options {
	struct path_map map;
	ARRAY(char *) folders;
	bool accepts_newer;
	enum x86_syntax syntax;
};

extern const struct option_spec code_option_table[];

void code_options_deinit(struct code_options *options);
