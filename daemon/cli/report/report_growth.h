/* Tells the user the result of `unspool report --fail-above`. */
#pragma once

#include "daemon/views/growth.h"

/* The status with which `report` says that something has grown. */
#define EXIT_GROWN 3

/*
 * Names what has grown, and returns the exit status. Fails if the check could not decide. A pass is
 * mentioned only if stderr is a terminal.
 */
int growth_log(const struct growth *growth);
