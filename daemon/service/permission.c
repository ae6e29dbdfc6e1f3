#include "daemon/service/permission.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/privileges.h"
#include "daemon/process/procfs.h"

#define GROUP_MAY_LIST (S_IRGRP | S_IXGRP)

struct id_list {
	id_t *items;
	size_t count, capacity;
};

/* The numbers on the line "Uid", "Gid" or "Groups" of the process's status. */
static struct id_list status_ids(pid_t pid, const char *field)
{
	scoped_free char *line = task_status_line(pid, field);
	char *rest = line ? line + strlen(field) + 1 : NULL;
	struct id_list ids = { 0 };

	for (const char *word; rest && (word = strtok_r(rest, " \t\n", &rest));)
		array_append(&ids, (id_t)strtoul(word, NULL, 10));
	return ids;
}

static size_t id_count(const struct id_list *ids, id_t wanted)
{
	size_t count = 0;

	array_for_each(id, ids)
		count += *id == wanted;
	return count;
}

/* Whether the real, effective, saved and file system ids are all @wanted. */
static bool ids_are_all(pid_t pid, const char *field, id_t wanted)
{
	scoped_free struct id_list ids = status_ids(pid, field);

	return ids.count && id_count(&ids, wanted) == ids.count;
}

/*
 * A client could let a setuid or setgid program inherit its socket. The groups of such a program
 * are not the client's, so a process whose ids differ among themselves does not count.
 */
static bool process_is_member(pid_t pid, uid_t user, gid_t group)
{
	if (!ids_are_all(pid, "Uid", user))
		return false;

	scoped_free struct id_list groups = status_ids(pid, "Groups");

	return id_count(&groups, group) || ids_are_all(pid, "Gid", group);
}

static bool process_holds_socket(pid_t pid, uint32_t inode)
{
	scoped_free char *path = string_format("/proc/%d/fd", pid);
	scoped_free char *wanted = string_format("socket:[%" PRIu32 "]", inode);
	scoped(dir_drop) DIR *listing = opendir(path);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char link[32] = "";

		if (readlinkat(dirfd(listing), entry->d_name, link, sizeof(link) - 1) > 0 &&
		    !strcmp(link, wanted))
			return true;
	}
	return false;
}

/*
 * A socket records its user but no groups. This finds those that only the client's process has, as
 * from SupplementaryGroups= in a unit or --group-add for a container.
 */
static bool is_member_by_process(struct peer peer, gid_t group)
{
	scoped_free struct pid_list pids = { 0 };

	procfs_list("/proc", &pids);
	/* The client is likely to be among the newest. */
	for (size_t i = pids.count; i--;) {
		if (process_is_member(pids.items[i], peer.user, group) &&
		    process_holds_socket(pids.items[i], peer.inode))
			return true;
	}
	return false;
}

/* Such a user can read the store through sg(1), even in a session that predates the membership. */
static bool is_member_by_database(uid_t user, gid_t group)
{
	const struct passwd *account = getpwuid(user);
	scoped_free gid_t *groups = new_array(gid_t, NGROUPS_MAX);
	int count = NGROUPS_MAX;

	return account && getgrouplist(account->pw_name, account->pw_gid, groups, &count) >= 0 &&
	       id_count(&(struct id_list){ groups, count, 0 }, group);
}

static char *user_name(uid_t user)
{
	const struct passwd *account = getpwuid(user);

	return account ? allocated(strdup(account->pw_name)) : string_format("%u", user);
}

static char *group_name(gid_t group)
{
	const struct group *entry = getgrgid(group);

	return entry ? allocated(strdup(entry->gr_name)) : string_format("%u", group);
}

/* The group's bits of the mode are only a mask if the folder has an ACL, so the kernel is asked. */
static bool member_may_list(int folder, const struct stat *status, uid_t user)
{
	return (status->st_mode & GROUP_MAY_LIST) == GROUP_MAY_LIST &&
	       !privileges_drop(user, status->st_gid) && !faccessat(folder, ".", R_OK | X_OK, 0);
}

char *permission_check(int folder, struct peer peer)
{
	struct stat status;

	if (fstat(folder, &status) < 0)
		return string_format("cannot examine the store: %m; check its disk");

	bool is_member = is_member_by_process(peer, status.st_gid) ||
			 is_member_by_database(peer.user, status.st_gid);

	if (is_member && member_may_list(folder, &status, peer.user))
		return NULL;

	scoped_free char *user = user_name(peer.user), *group = group_name(status.st_gid);

	if (is_member)
		return string_format(
			"user %s may not read the store, as its folder keeps the group %s out; ask as root, or let the group in with `chmod g+rx` or setfacl",
			user, group);
	/* Nobody should be told to join root's group. */
	if (!status.st_gid)
		return string_format(
			"user %s may not read the store; ask as root, or give the store one of that user's groups with `chgrp -R`",
			user);
	return string_format(
		"user %s may not read the store; ask as root, or join its group with `sudo usermod -aG %s %s`",
		user, group, user);
}
