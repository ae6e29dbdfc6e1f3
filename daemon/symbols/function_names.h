/* Demangles all the raw names of one image, with a single question to the DWARF worker. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/symbols/dwarf_worker.h"

struct function_name {
	string_id name, system_name;
};

/* Returns the names of each string in @raw_names, added to @profile. The caller frees the array. */
struct function_name *function_names_add(struct profile *profile, struct dwarf_worker *worker,
					 struct symbol_files *files,
					 const struct intern *raw_names);
