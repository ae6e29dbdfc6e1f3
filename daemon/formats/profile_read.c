#include "daemon/formats/profile_read.h"

#include <iconv.h>

#include "daemon/base/error.h"
#include "daemon/formats/folded.h"
#include "daemon/formats/gperftools.h"
#include "daemon/formats/pprof_read.h"
#include "daemon/os/input_file.h"
#include "unwind/cursor.h"

#define PERF_DATA                                                                                  \
	"a perf.data file; fold it with `perf script report stackcollapse`, or if it holds Arm "   \
	"SPE, use `unspool spe convert`"

enum {
	HEAD_SIZE = 64
};

static const struct {
	const char *magic, *what;
} strangers[] = {
	{ "PERFILE2", PERF_DATA },
	{ "2ELIFREP", PERF_DATA },
	{ "PERFFILE", PERF_DATA },
	{ "\177ELF", "a program, not a profile; give only the profile" },
	{ "<!DOCTYPE html>", "a web page; open it in a browser, or give the profile behind it" },
	{ "{\"", "JSON, not a profile; give pprof or folded text" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd; use `zstdcat FILE | unspool report -`" },
	{ "\3757zXZ", "compressed with xz; use `xzcat FILE | unspool report -`" },
	{ "PK\3\4", "a zip archive; unpack it first" },
	{ "heap profile:", "a heap profile as text; convert it with `pprof -proto`" },
};

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic)
{
	return size >= strlen(magic) && !memcmp(bytes, magic, strlen(magic));
}

static int stranger_check(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		if (starts_with(bytes, size, strangers[i].magic))
			return error_set(EBADMSG, "it is %s", strangers[i].what);
	}
	return 0;
}

/* What PowerShell's ">" makes of text. */
static int utf16_parse(const byte_array *content, struct profile **ret)
{
	size_t in_left = content->count, size = in_left / 2 * 3, out_left = size;
	scoped_free char *text = new_array(char, size);
	char *in = (char *)content->items, *out = text;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter != -1) {
		iconv(converter, &in, &in_left, &out, &out_left);
		iconv_close(converter);
	}
	if (in_left)
		return error_set(EBADMSG, "its UTF-16 cannot be read; save it as UTF-8");
	return folded_parse(text, size - out_left, ret);
}

/* pprof's small tags and lengths are control characters. */
static bool looks_binary(const byte_array *content)
{
	for (size_t i = 0; i < content->count && i < HEAD_SIZE; i++) {
		uint8_t byte = content->items[i];

		if (!byte || (byte < ' ' && !strchr("\t\n\r\033", byte)))
			return true;
	}
	return false;
}

/* Neither has a magic number, and neither passes for the other. Looks only choose the message. */
static int pprof_or_folded_parse(const byte_array *content, struct profile **ret)
{
	if (pprof_parse(content->items, content->count, ret) == 0)
		return 0;

	scoped_free char *as_pprof = allocated(strdup(error_message(-EBADMSG)));
	int r = folded_parse((const char *)content->items, content->count, ret);

	return r < 0 && looks_binary(content) ? error_set(EBADMSG, "%s", as_pprof) : r;
}

int profile_read(int fd, struct profile **ret)
{
	scoped_free byte_array content = { 0 };
	uint8_t head[HEAD_SIZE];
	/* First, as a perf.data file is often over the limit of size. A pipe cannot be peeked at.
	 */
	ssize_t peeked = pread(fd, head, sizeof(head), 0);
	int r = stranger_check(head, peeked > 0 ? peeked : 0)
			?: input_file_read(fd, &content)
			?: stranger_check(content.items, content.count);

	if (r < 0)
		return r;
	if (gperftools_recognise(content.items, content.count))
		return gperftools_parse(content.items, content.count, file_written(fd), ret);
	if (starts_with(content.items, content.count, "\xff\xfe") ||
	    starts_with(content.items, content.count, "\xfe\xff"))
		return utf16_parse(&content, ret);
	return pprof_or_folded_parse(&content, ret);
}
