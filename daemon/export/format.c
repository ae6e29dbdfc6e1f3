#include "daemon/export/format.h"

#include <errno.h>
#include <fcntl.h>

#include "daemon/export/folded.h"
#include "daemon/export/pprof_write.h"
#include "unwind/cursor.h"

const char *const format_names[] = { "top", "folded", "html", "pprof", NULL };

enum format format_of_path(const char *path, enum format otherwise)
{
	static const struct {
		const char *extension;
		enum format format;
	} extensions[] = {
		{ ".txt", FORMAT_TOP },	      { ".top", FORMAT_TOP },
		{ ".folded", FORMAT_FOLDED }, { ".collapsed", FORMAT_FOLDED },
		{ ".html", FORMAT_HTML },     { ".htm", FORMAT_HTML },
		{ ".gz", FORMAT_PPROF },      { ".pb", FORMAT_PPROF },
		{ ".pprof", FORMAT_PPROF },   { ".prof", FORMAT_PPROF },
	};
	const char *extension = strrchr(path, '.') ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
		if (!strcasecmp(extension, extensions[i].extension))
			return extensions[i].format;
	}
	return otherwise;
}

int document_write(const void *content, int fd)
{
	const struct document *document = content;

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
		r = page_write(document->profile, &document->page, file, document->error);

	bool failed = ferror(file);

	return fclose(file) != 0 || failed ? -(errno ?: EIO) : r;
}
