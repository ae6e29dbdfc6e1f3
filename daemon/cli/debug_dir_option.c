#include "daemon/cli/debug_dir_option.h"

static int debug_dir_parse(const struct option_use *use)
{
	return debug_dirs_add(use->field, use->value);
}

const struct option_spec debug_dir_option[] = {
	{ "debug-dir", 0, "DIR",
	  "name frames from the unstripped programs or debug files below DIR, which are found by build id; may be repeated",
	  .parse = debug_dir_parse },
	{ 0 },
};
