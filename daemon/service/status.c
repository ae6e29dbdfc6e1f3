#include "daemon/service/status.h"

#include <sys/mman.h>

#include "daemon/base/memory.h"

struct status *status_map(int fd)
{
	void *memory = ftruncate(fd, sizeof(struct status)) < 0
			       ? MAP_FAILED
			       : mmap(NULL, sizeof(struct status), PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0);

	return allocated(memory == MAP_FAILED ? NULL : memory);
}

void status_note_retention(struct status *status, struct retention_result result)
{
	status->store_deletions += result.deleted_files;
	status->store_files = result.kept_files;
	status->store_bytes = result.kept_bytes;
}
