/* Checks the hooks of `--wall`, of `-e` with a probe, and of `--memory`. */
#pragma once

#include "daemon/cli/doctor/finding.h"

struct finding waits_check(void);
struct finding tracepoints_check(void);
struct finding uprobes_check(void);
