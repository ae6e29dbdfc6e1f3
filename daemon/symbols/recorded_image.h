/* Opens the file that is now at the path which a profile gives for a mapping, or at a mapped one.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/symbols/path_map.h"

/*
 * Returns a loaded image, with the debug file that its owner would find, if the file has @build_id.
 * That may be empty. For "[vdso]" the file is this process's own vDSO.
 *
 * Otherwise returns NULL. Unless @problem is NULL, it then gets a text such as "PATH does not
 * exist", which the caller frees.
 */
struct image *recorded_image_open(const struct path_map *map, const char *path,
				  const char *build_id, char **problem);
