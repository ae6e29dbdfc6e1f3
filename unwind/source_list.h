/* The list of all row sources, in order of preference. */
#pragma once

#include "unwind/module.h"

/*
 * Adds each source that applies to the module's file. The module's other fields must be set.
 * Returns 0 or -ENOMEM.
 */
int module_attach_sources(struct module *module);
