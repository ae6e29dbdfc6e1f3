#include "daemon/service/broker/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/os/paths.h"
#include "daemon/os/privileges.h"
#include "daemon/os/procfs.h"

#define GROUP_MAY_LIST (S_IRGRP | S_IXGRP)

struct id_list {
	id_t *items;
	size_t count, capacity;
};

/* Returns the numbers on the line "Uid", "Gid" or "Groups" of the process's status. */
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

/* Tells whether the real, effective, saved and file system ids are all @wanted. */
static bool ids_are_all(pid_t pid, const char *field, id_t wanted)
{
	scoped_free struct id_list ids = status_ids(pid, field);

	return ids.count && id_count(&ids, wanted) == ids.count;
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
 *
 * A client could let a setuid or setgid program inherit its socket. The ids of such a program are
 * not the client's, so ids that differ among themselves do not count.
 */
static struct id_list process_groups(struct peer peer)
{
	scoped_free struct pid_list pids = { 0 };

	procfs_list("/proc", &pids);
	/* The client is likely to be among the newest. */
	for (size_t i = pids.count; i--;) {
		pid_t pid = pids.items[i];

		if (!ids_are_all(pid, "Uid", peer.user) || !process_holds_socket(pid, peer.inode))
			continue;

		scoped_free struct id_list primary = status_ids(pid, "Gid");
		struct id_list groups = status_ids(pid, "Groups");

		if (primary.count && id_count(&primary, primary.items[0]) == primary.count)
			array_append(&groups, primary.items[0]);
		return groups;
	}
	return (struct id_list){ 0 };
}

/* A user can assume these groups through sg(1), even in a session older than the membership. */
static void database_groups_add(uid_t user, struct id_list *groups)
{
	const struct passwd *account = getpwuid(user);
	scoped_free gid_t *found = new_array(gid_t, NGROUPS_MAX);
	int count = NGROUPS_MAX;

	if (!account || getgrouplist(account->pw_name, account->pw_gid, found, &count) < 0)
		return;
	for (int i = 0; i < count; i++)
		array_append(groups, found[i]);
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

/* Unlike privileges_drop() alone, this keeps @groups. Only root can change its user. */
static bool identity_take(uid_t user, const struct id_list *groups)
{
	gid_t group = groups->count ? groups->items[0] : NOBODY;

	if (!geteuid() && (setgroups(groups->count, groups->items) ||
			   setresgid(group, group, group) || setresuid(user, user, user)))
		return false;
	return privileges_drop(user, group) == 0;
}

/* The group's bits of the mode are only a mask if the folder has an ACL, so the kernel is asked. */
static bool member_may_list(int folder, const struct stat *status)
{
	return (status->st_mode & GROUP_MAY_LIST) == GROUP_MAY_LIST &&
	       !faccessat(folder, ".", R_OK | X_OK, 0);
}

/* Our descriptor bypasses the folders above the store, which the client would have to pass. */
static char *path_check(const char *path, const char *user)
{
	if (path && !access(path, F_OK))
		return NULL;
	if (path && errno == EACCES)
		return string_format(
			"user %s may not read the store, as a folder above it keeps that user out; ask as root, or let the user through with `chmod` or setfacl",
			user);
	return string_format("cannot find the store by its path; try again, or ask as root");
}

char *permission_check(int folder, struct peer peer)
{
	struct stat status;

	if (fstat(folder, &status) < 0)
		return string_format("cannot examine the store: %m; check its disk");

	scoped_free struct id_list groups = process_groups(peer);
	scoped_free char *path = descriptor_path(folder);
	scoped_free char *user = user_name(peer.user), *group = group_name(status.st_gid);

	database_groups_add(peer.user, &groups);

	bool is_owner = peer.user == status.st_uid, is_member = id_count(&groups, status.st_gid);

	if ((is_owner || is_member) && !identity_take(peer.user, &groups))
		return string_format("cannot check the rights of user %s: %m; ask as root", user);
	if (is_owner || (is_member && member_may_list(folder, &status)))
		return path_check(path, user);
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
