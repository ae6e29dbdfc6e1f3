#include "daemon/symbols/debug_package.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>

#include "daemon/base/text.h"
#include "daemon/binary/elf_file.h"
#include "daemon/os/paths.h"

/* dpkg lists the files of each package here, in PACKAGE.list or PACKAGE:ARCHITECTURE.list. */
#define DPKG_LISTS "/var/lib/dpkg/info/"

/* Paths are compared without "/usr", as a list may have either name of a folder that was merged. */
static const char *without_usr(const char *path)
{
	return text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static bool is_system_path(const char *path)
{
	static const char *const folders[] = { "/bin/", "/sbin/", "/lib", "/games/" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (text_starts_with(without_usr(path), folders[i]))
			return true;
	}
	return false;
}

static bool list_has(const char *list, const char *path)
{
	scoped(file_drop) FILE *file = fopen(list, "re");
	scoped_free char *line = NULL;
	size_t capacity = 0;

	for (ssize_t length; file && (length = getline(&line, &capacity, file)) > 0;) {
		line[length - 1] = '\0';
		if (!strcmp(without_usr(line), without_usr(path)))
			return true;
	}
	return false;
}

/* Searches the packages whose names start with the first @length characters of @prefix. */
static char *package_search(const char *path, const char *prefix, size_t length)
{
	scoped_free char *pattern = string_format(DPKG_LISTS "%.*s*.list", (int)length, prefix);
	char *package = NULL;
	glob_t lists;

	if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
		return NULL;
	for (size_t i = 0; i < lists.gl_pathc && !package; i++) {
		const char *name = basename(lists.gl_pathv[i]);

		if (list_has(lists.gl_pathv[i], path))
			package = allocated(strndup(name, strlen(name) - strlen(".list")));
	}
	globfree(&lists);
	if (package)
		*strchrnul(package, ':') = '\0';
	return package;
}

/* Reading all lists takes tens of milliseconds, so the likely packages are tried first. */
static char *package_find(const char *path)
{
	scoped_free char *name = allocated(strdup(basename(path)));

	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	/* This much of the name leads to python3.11-minimal and to libllvm14, for example. */
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789");
	char *package = package_search(path, name, length);

	return package ? package : package_search(path, "", 0);
}

/*
 * Debian builds a PACKAGE-dbgsym for nearly every package, and keeps those in an archive of their
 * own. The C library and the runtimes of Python and Java have an ordinary -dbg package instead.
 */
static char *symbols_package_describe(const char *package)
{
	const char *python = text_after(text_after(package, "lib") ?: package, "python3.");
	const char *java = text_after(package, "openjdk-");

	if (!strcmp(package, "libc6"))
		return string_format("libc6-dbg");
	if (python)
		return string_format("python3.%.*s-dbg", (int)strcspn(python, "-"), python);
	if (java)
		return string_format("openjdk-%.*s-dbg", (int)strcspn(java, "-"), java);
	return string_format("the debug symbols of package %s (usually %s-dbgsym)", package,
			     package);
}

char *debug_package_describe(const char *path, const char *build_id)
{
	struct stat status;

	if (!is_system_path(path))
		return NULL;

	scoped(elf_file_drop) struct elf_file *file =
		elf_file_open(regular_file_open(open(path, O_PATH | O_CLOEXEC), &status));

	if (!file || strcmp(file->build_id, build_id) != 0)
		return NULL;

	scoped_free char *package = package_find(path);

	return package ? symbols_package_describe(package) : NULL;
}
