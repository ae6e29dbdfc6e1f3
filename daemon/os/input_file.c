#include "daemon/os/input_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"

#define MAX_SIZE ((size_t)INPUT_MAX_MIB << 20)
#define FIRST_CAPACITY (64 << 10)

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

static void gzip_drop(gzFile *file)
{
	gzclose(*file);
}

/* Tells why gzread() has stopped. Returns 0 if that was the proper end of the file. */
static int end_check(gzFile file)
{
	int status;
	const char *message = gzerror(file, &status);

	/*
	 * gzread() overlooks a stream that is cut off just where the caller's buffer ends. It
	 * notices the cut when it is made to look for more input.
	 */
	if (status == Z_OK && !gzdirect(file)) {
		gzclearerr(file);
		gzgetc(file);
		message = gzerror(file, &status);
	}
	if (status == Z_OK)
		return 0;
	if (status == Z_ERRNO)
		return error_set(errno, "%m");
	if (status == Z_MEM_ERROR)
		allocated(NULL);
	if (status == Z_BUF_ERROR)
		return error_set(EBADMSG,
				 "it is cut off: the gzip stream ends early; copy it again");
	/* zlib's message has the form "<fd:N>: CAUSE". */
	return error_set(EBADMSG, "it is corrupt (gzip%s); copy it again", strrchr(message, ':'));
}

/*
 * If there is no memory for a larger buffer, this empties the buffer instead. Reading then goes on,
 * so that a gzip bomb is reported as being over the limit.
 */
static void room_make(byte_array *content)
{
	size_t capacity = MIN(2 * content->capacity, MAX_SIZE + 1);
	uint8_t *items = realloc(content->items, capacity);

	if (items)
		*content = (byte_array){ items, content->count, capacity };
	else
		content->count = 0;
}

int input_file_read(int fd, byte_array *content)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > (off_t)MAX_SIZE)
		return too_large("holds");

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return error_set(errno, "%m");

	scoped(gzip_drop) gzFile file = allocated(gzdopen(copy, "rb"));
	size_t total = 0;
	int size;

	*content = (byte_array){ allocated(malloc(FIRST_CAPACITY)), 0, FIRST_CAPACITY };
	while ((size = gzread(file, content->items + content->count,
			      content->capacity - content->count)) > 0) {
		content->count += size;
		total += size;
		if (total > MAX_SIZE)
			return too_large(gzdirect(file) ? "holds" : "inflates to");
		if (content->count == content->capacity)
			room_make(content);
	}
	if (content->count < total)
		return error_set(ENOMEM, "it does not fit in memory; raise the limit on memory");
	return end_check(file);
}
