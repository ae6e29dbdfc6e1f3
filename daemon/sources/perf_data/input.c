#include "daemon/sources/perf_data/input.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/base/error.h"
#include "daemon/base/memory.h"

#define COPY_SIZE (64 << 10)

static bool copy_append(struct perf_input *input, const uint8_t *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(input->fd, bytes + done, size - done);

		if (written < 0)
			return false;
		done += written;
	}
	input->size += size;
	return true;
}

static int pipe_copy(struct perf_input *input, int source, struct span head)
{
	/* The default is not /tmp, because that is often kept in memory. */
	const char *folder = getenv("TMPDIR") ?: "/var/tmp";
	scoped_free char *path = string_format("%s/unspool-XXXXXX", folder);
	scoped_free uint8_t *bytes = new_array(uint8_t, COPY_SIZE);
	ssize_t size;

	input->fd = mkostemp(path, O_CLOEXEC);
	if (input->fd >= 0)
		unlink(path);

	bool is_kept = input->fd >= 0 && copy_append(input, head.data, head.size);

	while (is_kept && (size = read(source, bytes, COPY_SIZE))) {
		if (size < 0)
			return error_set(errno, "cannot read %s: %m", input->name);
		is_kept = copy_append(input, bytes, size);
	}
	if (!is_kept)
		return error_set(
			errno,
			"cannot keep a copy of %s in %s: %m; set TMPDIR to a folder with room",
			input->name, folder);
	return 0;
}

int perf_input_open(struct perf_input *input, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	scoped_fd fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	*input = (struct perf_input){ .name = is_stdin ? "the input" : path, .fd = -1 };
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(errno, "cannot read %s: %m; %s", input->name,
				 errno == EACCES
					 ? "perf leaves its files to their owner alone, so chown it"
					 : "give the path of a recording");
	if (S_ISDIR(status.st_mode))
		return error_set(
			EISDIR,
			"%s is a directory; if `perf record --kcore` made it, give the file `data` in it",
			input->name);
	if (S_ISCHR(status.st_mode))
		return error_set(EINVAL, "%s is a terminal or a device; give a file or a pipe",
				 input->name);
	if (!S_ISREG(status.st_mode))
		return pipe_copy(input, fd, (struct span){ 0 });
	input->fd = take_fd(fd);
	input->size = status.st_size;
	return 0;
}

int perf_input_adopt(struct perf_input *input, int fd, const char *name, struct span head)
{
	struct cursor header_size = cursor_at(&head, sizeof(uint64_t));
	struct stat status;

	*input = (struct perf_input){ .name = name, .fd = -1 };
	if (fstat(fd, &status) < 0)
		return error_set(errno, "cannot read %s: %m", name);
	if (S_ISREG(status.st_mode)) {
		input->size = status.st_size;
	} else if (cursor_uint(&header_size, 8) == PERF_PIPE_HEADER_SIZE) {
		input->is_stream = true;
		input->size = UINT64_MAX;
		input->consumed = head.size;
	} else {
		return pipe_copy(input, fd, head);
	}
	input->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return input->fd < 0 ? error_set(errno, "cannot read %s: %m", name) : 0;
}

/* The bytes before @position are read into @bytes too, and then overwritten. */
static size_t stream_read(struct perf_input *input, uint64_t position, uint8_t *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		uint64_t skipped = position - MIN(position, input->consumed);
		ssize_t got = TEMP_FAILURE_RETRY(
			read(input->fd, bytes + done, skipped ? MIN(skipped, size) : size - done));

		if (got <= 0) {
			input->error = got < 0 ? errno : 0;
			input->size = input->consumed;
			break;
		}
		input->consumed += got;
		done += skipped ? 0 : got;
	}
	return done;
}

size_t perf_input_read(struct perf_input *input, uint64_t position, void *bytes, size_t size)
{
	if (position >= input->size)
		return 0;
	if (input->is_stream)
		return stream_read(input, position, bytes, size);

	ssize_t got = pread(input->fd, bytes, MIN(size, input->size - position), (off_t)position);

	if (got < 0 && !input->error)
		input->error = errno;
	return MAX(got, 0);
}
