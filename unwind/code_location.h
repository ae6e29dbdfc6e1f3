/* The position of a frame in its module's code. */
#pragma once

#include "unwind/module.h"

struct code_location {
	struct module *module;
	uint64_t pc;	  /* link-time, with the architecture's mode bits */
	bool interrupted; /* otherwise pc is a return address */
};

/*
 * Returns the address by which to look up a frame. A call can be the last instruction of its
 * function, so the return address itself may lie in the next function.
 */
static inline uint64_t lookup_address(const struct arch *arch, uint64_t pc, bool interrupted)
{
	return (pc & ~(uint64_t)arch->mode_bits) - !interrupted;
}

static inline uint64_t location_address(const struct code_location *location)
{
	return lookup_address(location->module->arch, location->pc, location->interrupted);
}

static inline bool location_follows_call(const struct code_location *location)
{
	struct span code = module_segment(location->module, location_address(location));

	return location->module->arch->instructions->follows_call(&code, location->pc);
}
