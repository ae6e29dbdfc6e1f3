/* The option --debug-dir, which every command that names frames has. */
#pragma once

#include "daemon/base/options.h"
#include "daemon/symbols/debug_dirs.h"

/* A table includes this row with a member of the type `struct debug_dirs *`. */
extern const struct option_spec debug_dir_option[];
