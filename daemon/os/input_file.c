#include "daemon/os/input_file.h"

#include <sys/stat.h>
#include <zlib.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"

#define MAX_SIZE ((size_t)INPUT_MAX_MIB << 20)
#define STEP (64 << 10)
/* A stream that inflates to more is measured before it is kept, so a bomb takes no more memory. */
#define MAX_UNMEASURED_SIZE (32 << 20)

uint64_t file_written(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) ? nanoseconds(status.st_mtim) : 0;
}

static int too_large(const char *verb)
{
	return error_set(EFBIG, "it %s more than the limit of %d MiB; use a shorter profile", verb,
			 INPUT_MAX_MIB);
}

static int bytes_read(int fd, struct bytes *bytes)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > (off_t)MAX_SIZE)
		return too_large("holds");
	while (bytes->count <= MAX_SIZE) {
		ssize_t size = TEMP_FAILURE_RETRY(read(fd, array_extend(bytes, STEP), STEP));

		bytes->count -= STEP - (size > 0 ? size : 0);
		if (size <= 0)
			return size < 0 ? error_set(errno, "%m") : 0;
	}
	return too_large("holds");
}

/* See RFC 1952, section 2.3.1. */
static bool is_gzip(const uint8_t *bytes, size_t size)
{
	return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

/*
 * Returns the inflated size. @plain gets the whole content only if that is at most @room bytes.
 * gzread() would not do here, since it cannot go over the data from a pipe a second time.
 */
static ssize_t gunzip(const struct bytes *packed, size_t room, struct bytes *plain)
{
	scoped(inflateEnd)
		z_stream stream = { .next_in = packed->items, .avail_in = packed->count };
	size_t total = 0;

	if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
		allocated(NULL);
	for (plain->count = 0;;) {
		stream.next_out = array_extend(plain, STEP);
		stream.avail_out = STEP;

		int status = inflate(&stream, Z_NO_FLUSH);

		total += STEP - stream.avail_out;
		plain->count -= total > room ? STEP : stream.avail_out;
		if (total > MAX_SIZE)
			return too_large("inflates to");
		if (status == Z_BUF_ERROR)
			return error_set(
				EBADMSG,
				"it is cut off: the gzip stream ends early; copy it again");
		if (status != Z_OK && status != Z_STREAM_END)
			return error_set(EBADMSG, "it is corrupt (gzip: %s); copy it again",
					 stream.msg ?: zError(status));
		/* A file may have several members. Padding after the last one is ignored. */
		if (status == Z_STREAM_END && !is_gzip(stream.next_in, stream.avail_in))
			return (ssize_t)total;
		if (status == Z_STREAM_END)
			inflateReset(&stream);
	}
}

int input_file_read(int fd, struct bytes *content)
{
	int r = bytes_read(fd, content);

	if (r < 0 || !is_gzip(content->items, content->count))
		return r;

	scoped_free struct bytes packed = take_replacing(*content, (struct bytes){ 0 });
	ssize_t size = gunzip(&packed, MAX_UNMEASURED_SIZE, content);

	if (size > MAX_UNMEASURED_SIZE)
		size = gunzip(&packed, size, content);
	return size < 0 ? (int)size : 0;
}
