#include "daemon/os/input_file.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"

#define MAX_SIZE ((size_t)INPUT_MAX_MIB << 20)

enum {
	STEP = 64 << 10,
	/* What inflates to more is measured before it is kept, so a bomb costs no more memory. */
	KEPT_ON_TRUST = 32 << 20,
};

static int too_large(const char *verb)
{
	return error_set(EFBIG, "it %s more than the limit of %d MiB; use a shorter profile", verb,
			 INPUT_MAX_MIB);
}

static int bytes_read(int fd, byte_array *bytes)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > (off_t)MAX_SIZE)
		return too_large("holds");
	while (bytes->count <= MAX_SIZE) {
		ssize_t size = read(fd, array_extend(bytes, STEP), STEP);

		bytes->count -= STEP - (size > 0 ? size : 0);
		if (size == 0)
			return 0;
		if (size < 0 && errno != EINTR)
			return error_set(errno, "%s", strerror(errno));
	}
	return too_large("holds");
}

/* RFC 1952, 2.3.1. */
static bool is_gzip(const uint8_t *bytes, size_t size)
{
	return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static void stream_drop(z_stream *stream)
{
	inflateEnd(stream);
}

/* Keeps no more than about @room bytes in @plain. Returns the size of the whole. */
static ssize_t gunzip(const byte_array *packed, size_t room, byte_array *plain)
{
	scoped(stream_drop)
		z_stream stream = { .next_in = packed->items, .avail_in = packed->count };
	size_t total = 0;

	if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
		allocated(NULL);
	plain->count = 0;
	for (;;) {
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
		/* Members may follow one another. Like gzip, we pass over padding after the last.
		 */
		if (status == Z_STREAM_END && !is_gzip(stream.next_in, stream.avail_in))
			return (ssize_t)total;
		if (status == Z_STREAM_END)
			inflateReset(&stream);
	}
}

uint64_t file_written(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) ? nanoseconds(status.st_mtim) : 0;
}

int input_file_read(int fd, byte_array *content)
{
	int r = bytes_read(fd, content);

	if (r < 0 || !is_gzip(content->items, content->count))
		return r;

	scoped_free byte_array packed = take_replacing(*content, (byte_array){ 0 });
	ssize_t size = gunzip(&packed, KEPT_ON_TRUST, content);

	if (size > KEPT_ON_TRUST)
		size = gunzip(&packed, size, content);
	return size < 0 ? (int)size : 0;
}
