#include "daemon/symbols/plain_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/vfs.h>

#include "daemon/base/memory.h"
#include "daemon/os/paths.h"

static bool is_made_up(const struct statfs *file_system)
{
	static const uint32_t types[] = { PROC_SUPER_MAGIC,   SYSFS_MAGIC,	   DEBUGFS_MAGIC,
					  TRACEFS_MAGIC,      SECURITYFS_MAGIC,	   BPF_FS_MAGIC,
					  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if ((uint32_t)file_system->f_type == types[i])
			return true;
	}
	return false;
}

int plain_file_open(const char *path, struct stat *status)
{
	scoped_fd location = open(path, O_PATH | O_CLOEXEC);
	struct statfs file_system;

	if (location < 0 || fstatfs(location, &file_system) < 0)
		return -1;
	if (is_made_up(&file_system)) {
		errno = EBADF;
		return -1;
	}
	return regular_file_open(take_fd(location), status);
}

const char *plain_file_problem(int error)
{
	if (error == ENOENT || error == ENOTDIR)
		return "does not exist";
	if (error == EACCES)
		return "may not be read by this user";
	return error == EBADF ? "is not a regular file" : "cannot be opened";
}
