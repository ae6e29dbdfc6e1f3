/* Recognises the code at a module's entry point, which is the outermost frame of a process. */
#pragma once

#include "unwind/code_location.h"

/* Whether @location lies in the straight run of instructions at its module's entry point. */
bool location_is_entry_code(const struct code_location *location);

/*
 * Returns the address after the module's entry code, if that code is one straight run which ends
 * with a call that must not return, followed by a trap or a call of abort(). Otherwise returns 0.
 */
uint64_t entry_code_end(const struct module *module);
