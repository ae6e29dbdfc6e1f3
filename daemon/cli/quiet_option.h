/* The option -q, which several commands share. It needs no field. */
#pragma once

#include "daemon/base/options.h"

extern const struct option_spec quiet_option[];
