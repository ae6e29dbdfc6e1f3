/* The row source of last resort, which infers rows from the instructions; see analysis.h. */
#pragma once

#include "unwind/module.h"

int instructions_attach(struct module *module);
