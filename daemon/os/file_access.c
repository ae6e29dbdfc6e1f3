#include "daemon/os/file_access.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

bool sudo_caller(uid_t *user, gid_t *group)
{
	uint64_t user_id, group_id;

	if (!parse_number(getenv("SUDO_UID") ?: "", 0, UINT32_MAX - 1, &user_id) ||
	    !parse_number(getenv("SUDO_GID") ?: "", 0, UINT32_MAX - 1, &group_id))
		return false;
	*user = user_id;
	*group = group_id;
	return true;
}

void file_give_to_caller(int fd)
{
	uid_t user;
	gid_t group;

	/* A failure is ignored, because some file systems have no owners. */
	if (sudo_caller(&user, &group) && fchown(fd, user, group) < 0)
		return;
}

/*
 * In a file with an ACL, the mode's group bits are the ACL's mask (acl(5)), so the mode alone could
 * give the group more than it had. The new file may also have inherited an ACL from its folder.
 */
static bool acl_copy(int fd, int earlier)
{
	scoped_free char *path = string_format("/proc/self/fd/%d", earlier);
	scoped_free char *acl = new_array(char, XATTR_SIZE_MAX);
	ssize_t size = getxattr(path, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX);

	if (size >= 0)
		return !fsetxattr(fd, ACL_ATTRIBUTE, acl, size, 0);
	if (errno == ENODATA)
		return !fremovexattr(fd, ACL_ATTRIBUTE) || errno == ENODATA;
	return errno == EOPNOTSUPP;
}

int file_access_copy(int fd, int earlier, bool is_private)
{
	struct stat wanted, present;

	if (fstat(earlier, &wanted) < 0 || fstat(fd, &present) < 0)
		return -errno;

	/* The group is set before the mode. The owner is set last, as only it may do the rest. */
	bool has_group = present.st_gid == wanted.st_gid || !fchown(fd, -1, wanted.st_gid);
	bool is_shared = !is_private && has_group && acl_copy(fd, earlier);

	/* This fails on file systems that have no modes, where the earlier file had none either. */
	fchmod(fd, wanted.st_mode & (is_shared ? ACCESSPERMS : S_IRWXU));
	return present.st_uid == wanted.st_uid || !fchown(fd, wanted.st_uid, -1) ? 0 : -errno;
}
