#include "daemon/os/shared_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

int shared_bytes_make(const struct bytes *bytes)
{
	scoped_fd fd = memfd_create("unspool-shared", MFD_CLOEXEC);

	if (fd < 0 || fallocate(fd, 0, 0, (off_t)bytes->count) < 0)
		return -1;

	void *memory = mmap(NULL, bytes->count, PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (memory == MAP_FAILED)
		return -1;
	memcpy(memory, bytes->items, bytes->count);
	munmap(memory, bytes->count);
	return take_fd(fd);
}

bool shared_bytes_append(int fd, struct bytes *to)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;

	void *memory = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	bytes_append(to, memory, status.st_size);
	munmap(memory, status.st_size);
	return true;
}
