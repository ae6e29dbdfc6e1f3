#include "daemon/symbols/debug_package.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/base/text.h"
#include "daemon/binary/elf_file.h"
#include "daemon/os/paths.h"

/* dpkg lists the files of each package here, in PACKAGE.list or PACKAGE:ARCHITECTURE.list. */
#define DPKG_LISTS "/var/lib/dpkg/info/"
/* This names the packages, and is several times faster to read than that folder. */
#define DPKG_STATUS "/var/lib/dpkg/status"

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

/* Returns the rest of the next line that has @key, and moves @status past it. NULL at the end. */
static char *field_next(struct span *status, const char *key)
{
	const char *end = (const char *)status->data + status->size;
	const char *start = memmem(status->data, status->size, key, strlen(key));
	const char *line_end =
		start ? memchr(start + strlen(key), '\n', end - start - strlen(key)) : NULL;

	if (!line_end)
		return NULL;
	*status = (struct span){ (const uint8_t *)line_end, end - line_end, 0 };
	return allocated(strndup(start + strlen(key), line_end - start - strlen(key)));
}

/* Searches the lists of the packages with @word in their names. */
static char *package_search(struct span status, const char *path, const char *word)
{
	for (const char *key = "Package: ";; key = "\n\nPackage: ") {
		scoped_free char *name = field_next(&status, key);

		if (!name)
			return NULL;
		if (!strstr(name, word))
			continue;

		scoped_free char *architecture = field_next(&status, "\nArchitecture: ");
		scoped_free char *plain = string_format(DPKG_LISTS "%s.list", name);
		scoped_free char *qualified =
			string_format(DPKG_LISTS "%s:%s.list", name, architecture ?: "");

		if (list_has(plain, path) || list_has(qualified, path))
			return take(name);
	}
}

/*
 * Reading all lists takes tens of milliseconds, so the likely packages are tried first. The start
 * of the file's name, or of a folder's, leads to python3.11-minimal and to libllvm14, for example.
 */
static char *package_guess(struct span status, const char *path)
{
	scoped_free char *words = allocated(strdup(path));
	char *package = NULL;

	for (char *at = words; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	for (bool is_file = true; !package && strchr(words, '/'); is_file = false) {
		char *word = strrchr(words, '/') + 1;

		word[-1] = word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789")] = '\0';
		if (strlen(word) > (is_file ? 0 : strlen("lib")))
			package = package_search(status, path, word);
	}
	return package ?: package_search(status, path, "");
}

static char *package_find(const char *path)
{
	scoped_fd file = open(DPKG_STATUS, O_RDONLY | O_CLOEXEC);
	size_t size = lseek(file, 0, SEEK_END);
	void *status = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);

	if (status == MAP_FAILED)
		return NULL;

	char *package = package_guess((struct span){ status, size, 0 }, path);

	munmap(status, size);
	return package;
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
