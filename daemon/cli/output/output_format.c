#include "daemon/cli/output/output_format.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#include "daemon/formats/folded.h"
#include "daemon/formats/pprof_write.h"
#include "unwind/cursor.h"

#define MAX_EXTENSION 5

const char *const format_names[] = { "top", "folded", "html", "pprof", NULL };

/* The format of @extension, which has no dot; else @otherwise. */
static int format_find(const char *extension, int otherwise)
{
	static const struct {
		const char *extension;
		enum format format;
	} extensions[] = {
		{ "txt", FORMAT_TOP },	     { "top", FORMAT_TOP },
		{ "folded", FORMAT_FOLDED }, { "collapsed", FORMAT_FOLDED },
		{ "html", FORMAT_HTML },     { "htm", FORMAT_HTML },
		{ "gz", FORMAT_PPROF },	     { "pb", FORMAT_PPROF },
		{ "pprof", FORMAT_PPROF },   { "prof", FORMAT_PPROF },
	};

	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
		if (!strcasecmp(extension, extensions[i].extension))
			return extensions[i].format;
	}
	return otherwise;
}

enum format format_of_path(const char *path, enum format otherwise)
{
	const char *dot = strrchr(path, '.');

	return format_find(dot ? dot + 1 : "", otherwise);
}

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcasecmp(word, *words) != 0)
		words++;
	return *words;
}

/*
 * No list could hold every file type, so any short word counts as one, except those that only tell
 * files apart.
 */
static bool names_file_type(const char *extension)
{
	static const char *const neutral[] = { "out",  "tmp",  "temp",	 "new",	  "old",  "bak",
					       "log",  "base", "before", "after", "orig", "cpu",
					       "part", "fifo", "pipe",	 NULL };
	static const char *const long_types[] = { "callgrind", "cpuprofile", "parquet",
						  "perfetto",  "pftrace",    "speedscope",
						  "sqlite",    "ndjson",     NULL };
	size_t letters = 0, length = strlen(extension);

	for (const char *at = extension; *at; at++) {
		if (!isalnum((unsigned char)*at))
			return false;
		letters += !!isalpha((unsigned char)*at);
	}
	/* "bz2" is a type, but "v2" and "run10" are not. */
	if (letters < length)
		return letters == 2 && length == 3;
	return is_among(extension, long_types) ||
	       (length && length <= MAX_EXTENSION && !is_among(extension, neutral));
}

/* Cuts the last extension off @name and returns it, or "". A leading dot starts none. */
static const char *extension_take(char *name)
{
	char *dot = strrchr(name, '.');

	if (!dot || dot == name)
		return "";
	*dot = '\0';
	return dot + 1;
}

bool format_is_foreign(const char *path)
{
	scoped_free char *name = allocated(strdup(basename(path)));
	const char *extension = extension_take(name);
	bool is_gzipped = !strcasecmp(extension, "gz");

	if (is_gzipped)
		extension = extension_take(name);

	int format = format_find(extension, -1);

	return format < 0 ? names_file_type(extension) : is_gzipped && format != FORMAT_PPROF;
}

int output_write(const void *content, int fd)
{
	const struct output *document = content;

	if (document->format == FORMAT_PPROF)
		return pprof_write(document->profile, fd);

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0), r = 0;

	if (copy < 0)
		return -errno;

	FILE *file = fdopen(copy, "w");

	if (!file) {
		r = -errno;
		close(copy);
		return r;
	}
	if (document->format == FORMAT_TOP)
		top_write(document->profile, &document->top, file);
	else if (document->format == FORMAT_FOLDED)
		folded_write(document->profile, file);
	else
		r = flamegraph_write(document->profile, &document->page, file);

	bool failed = ferror(file);

	return fclose(file) != 0 || failed ? -(errno ?: EIO) : r;
}
