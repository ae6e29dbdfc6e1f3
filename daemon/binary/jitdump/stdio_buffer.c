#include "daemon/binary/jitdump/stdio_buffer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/os/user_file.h"

/* The list has the newest stream first, and a JIT opens its dump early. */
#define MAX_STREAMS 256

/*
 * The layout of FILE is part of glibc's ABI, so unspool's own header describes that of any process
 * of the same architecture. The pointers in it are that process's, and are never followed here.
 */
typedef struct _IO_FILE remote_file;

struct buffer_request {
	struct stdio_stream stream;
	uint64_t skipped;
};

/* The answer starts with this, and the contents of the buffer follow. */
struct buffer_answer {
	uint64_t address, result;
};

static bool memory_read(int memory, uint64_t address, void *bytes, size_t size)
{
	return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Reads the FILE at @address, and returns whether it is open on the stream's file. */
static bool file_read(int memory, const struct stdio_stream *stream, uint64_t address,
		      remote_file *file)
{
	struct stat status;

	if (!memory_read(memory, address, file, sizeof(*file))) {
		file->_chain = NULL;
		return false;
	}

	scoped_free char *link =
		string_format("/proc/%d/fd/%d", stream->process.tid, file->_fileno);
	scoped_fd location = open(link, O_PATH | O_CLOEXEC);

	return location >= 0 && user_file_status(location, &status) &&
	       status.st_dev == stream->device && status.st_ino == stream->inode;
}

/* Returns the address of the stream's FILE, or 0. */
static uint64_t file_find(int memory, const struct stdio_stream *stream, remote_file *file)
{
	uint64_t address = stream->address;

	if (address && file_read(memory, stream, address, file))
		return address;
	if (!memory_read(memory, stream->list, &address, sizeof(address)))
		return 0;
	for (int i = 0; address && i < MAX_STREAMS; i++) {
		if (file_read(memory, stream, address, file))
			return address;
		address = (uintptr_t)file->_chain;
	}
	return 0;
}

/*
 * During a flush, the same bytes are in the file and in the buffer. The stream is locked then, and
 * a flush that begins after the check of the lock changes the size of the file.
 */
static enum stdio_result contents_append(int memory, uint64_t address, remote_file *file,
					 uint64_t skipped, struct bytes *bytes)
{
	int lock;

	if (!memory_read(memory, (uintptr_t)file->_lock, &lock, sizeof(lock)) || lock ||
	    !memory_read(memory, address, file, sizeof(*file)))
		return STDIO_BUSY;

	uint64_t start = (uintptr_t)file->_IO_write_base;
	uint64_t size = (uintptr_t)file->_IO_write_ptr - start;
	size_t wanted = MIN(size - MIN(size, skipped), STDIO_MAX_READ);

	if (wanted && !memory_read(memory, start + skipped, array_extend(bytes, wanted), wanted)) {
		bytes->count -= wanted;
		return STDIO_BUSY;
	}
	return wanted < STDIO_MAX_READ ? STDIO_READ : STDIO_BUSY;
}

static void buffer_copy(const void *data, int unused, struct io_answer *answer)
{
	const struct buffer_request *request = data;
	scoped_free char *path = string_format("/proc/%d/mem", request->stream.process.tid);
	scoped_fd memory = open(path, O_RDONLY | O_CLOEXEC);
	remote_file file[1];
	struct buffer_answer found = { file_find(memory, &request->stream, file), STDIO_NO_STREAM };

	(void)unused;
	bytes_append(&answer->bytes, &found, sizeof(found));
	if (found.address)
		found.result = contents_append(memory, found.address, file, request->skipped,
					       &answer->bytes);
	memcpy(answer->bytes.items, &found, sizeof(found));
}
IO_FUNCTION_REGISTER(buffer_copy);

enum stdio_result stdio_buffer_read(struct stdio_stream *stream, uint64_t skipped,
				    struct bytes *bytes)
{
	struct buffer_request request = { *stream, skipped };
	struct buffer_answer found;
	scoped_answer(answer);

	if (!stream->list)
		return STDIO_NO_STREAM;
	if (!io_request_run(&(struct io_request){ buffer_copy, IO_ARGUMENT(request), -1,
						  .client = stream->process },
			    &answer))
		return STDIO_BUSY;
	memcpy(&found, answer.bytes.items, sizeof(found));
	stream->address = found.address;
	if (answer.bytes.count > sizeof(found))
		bytes_append(bytes, answer.bytes.items + sizeof(found),
			     answer.bytes.count - sizeof(found));
	return found.result;
}
