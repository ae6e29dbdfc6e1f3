#include "daemon/os/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "daemon/base/memory.h"

int root_open(pid_t tid)
{
	scoped_free char *path = tid ? string_format("/proc/%d/root", tid) : NULL;

	return open(path ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int path_resolve_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int regular_file_open(int location, struct stat *status)
{
	scoped_fd owned = location;

	if (owned < 0 || fstat(owned, status) < 0)
		return -1;
	if (!S_ISREG(status->st_mode)) {
		errno = EBADF;
		return -1;
	}

	scoped_free char *path = string_format("/proc/self/fd/%d", owned);

	/* Without O_NONBLOCK, a lease on the file would make open() wait. */
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

struct file_identity file_identity_assume(uid_t user, gid_t group)
{
	struct file_identity own = { .dumpable = prctl(PR_GET_DUMPABLE),
				     .group_count = getgroups(0, NULL) };

	prctl(PR_GET_PDEATHSIG, &own.death_signal);
	own.groups = new_array(gid_t, own.group_count);
	own.group_count = getgroups(own.group_count, own.groups);
	/* The raw system call affects only this thread. glibc's setgroups() changes them all. */
	if (user != geteuid())
		syscall(SYS_setgroups, 0, NULL);
	own.group = setfsgid(group);
	own.user = setfsuid(user);
	return own;
}

void file_identity_restore(struct file_identity *own)
{
	setfsuid(own->user);
	setfsgid(own->group);
	syscall(SYS_setgroups, own->group_count, own->groups);
	/*
	 * A change of ids resets the flag to fs.suid_dumpable, which systemd sets to allow dumps.
	 */
	prctl(PR_SET_DUMPABLE, own->dumpable == 1);
	prctl(PR_SET_PDEATHSIG, own->death_signal);
	free(own->groups);
}

int regular_file_open_as(int root, const char *path, uid_t user, gid_t group, struct stat *status)
{
	scoped(file_identity_restore) struct file_identity own = file_identity_assume(user, group);

	return regular_file_open(path_resolve_in_root(root, path), status);
}

void open_file_limit_raise(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

char *descriptor_path(int fd)
{
	scoped_free char *link = string_format("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 && length < PATH_MAX ? allocated(strndup(path, length)) : NULL;
}
