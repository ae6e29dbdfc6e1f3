/* Finds which Debian package has the debug symbols of a file that dpkg has installed. */
#pragma once

/*
 * Returns words for the user, such as "libc6-dbg", which the caller frees. Returns NULL unless the
 * file at @path on this machine has @build_id and belongs to a package.
 */
char *debug_package_describe(const char *path, const char *build_id);
