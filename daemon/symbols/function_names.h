/*
 * Turns raw names into a profile's functions: gathers an image's names, and demangles them at once.
 */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/symbols/dwarf_worker.h"

struct function_name {
	string_id name, system_name;
};

/* The name of each of the strings in @raw_names, added to @profile. The caller frees the array. */
struct function_name *function_names_add(struct profile *profile, struct dwarf_worker *reader,
					 struct image *image, const struct intern *raw_names);
