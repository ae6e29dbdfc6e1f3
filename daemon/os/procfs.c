#include "daemon/os/procfs.h"

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/os/sysctl.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcu /* PROC_PID_INIT_INO */

bool pid_list_parse(const char *text, struct pid_list *ids)
{
	scoped_free char *copy = allocated(strdup(text));
	size_t before = ids->count;
	char *rest = copy, *word;
	uint64_t id;

	while ((word = strtok_r(rest, ", \t\r\n", &rest))) {
		if (!parse_number(word, 1, INT_MAX, &id))
			return false;
		array_append(ids, (pid_t)id);
	}
	return ids->count > before;
}

void procfs_list(const char *folder, struct pid_list *ids)
{
	scoped(dir_drop) DIR *dir = opendir(folder);
	struct dirent *entry;
	uint64_t id;

	while (dir && (entry = readdir(dir))) {
		if (parse_number(entry->d_name, 1, INT_MAX, &id))
			array_append(ids, (pid_t)id);
	}
}

static char *status_line(const char *path, const char *field)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	scoped_free char *line = NULL;
	size_t capacity, length = strlen(field);

	while (file && getline(&line, &capacity, file) > 0) {
		if (!strncmp(line, field, length) && line[length] == ':')
			return take(line);
	}
	return NULL;
}

char *task_status_line(pid_t tid, const char *field)
{
	scoped_free char *path = string_format("/proc/%d/status", tid);

	return status_line(path, field);
}

long procfs_status_number(pid_t tid, const char *field)
{
	scoped_free char *line = task_status_line(tid, field);

	return line ? strtol(strrchr(line, '\t') ?: "-1", NULL, 10) : -1;
}

uid_t task_user(pid_t tid, uid_t otherwise)
{
	scoped_free char *line = task_status_line(tid, "Uid");

	return line ? (uid_t)strtoul(line + strlen("Uid:"), NULL, 10) : otherwise;
}

uint64_t process_resident_bytes(pid_t pid)
{
	scoped_free char *path = string_format("/proc/%d/statm", pid);
	scoped_free char *line = first_line_read(path);

	return strtoull(line + strcspn(line, " "), NULL, 10) * getpagesize();
}

bool task_is_runnable(pid_t tid)
{
	scoped_free char *line = task_status_line(tid, "State");

	return line && line[strlen("State:\t")] == 'R';
}

struct parent_link {
	pid_t parent, child;
};

static int parent_link_compare(const void *left, const void *right)
{
	return COMPARE(((const struct parent_link *)left)->parent,
		       ((const struct parent_link *)right)->parent);
}

void procfs_add_descendants(struct pid_list *pids)
{
	scoped_free struct pid_list all = { 0 };
	scoped_free ARRAY(struct parent_link) links = { 0 };

	procfs_list("/proc", &all);
	array_for_each(pid, &all) {
		if (*pid != getpid())
			array_append(&links,
				     (struct parent_link){
					     (pid_t)procfs_status_number(*pid, "PPid"), *pid });
	}
	array_sort(&links, parent_link_compare);

	for (size_t i = 0; i < pids->count && links.count; i++) {
		struct parent_link key = { .parent = pids->items[i] };
		struct parent_link *at =
			bsearch(&key, links.items, links.count, sizeof(key), parent_link_compare);

		while (at && at > links.items && at[-1].parent == key.parent)
			at--;
		/* Each child is taken once: a pid that was reused as we read could form a cycle. */
		for (; at && at < links.items + links.count && at->parent == key.parent; at++) {
			if (at->child)
				array_append(pids, take_replacing(at->child, 0));
		}
	}
}

bool process_has_ended(pid_t pid)
{
	scoped_fd fd = pidfd_open(pid, 0);

	if (fd < 0)
		return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

void path_strip_deleted(char *path)
{
	if (text_ends_with(path, " (deleted)"))
		*strrchr(path, ' ') = '\0';
}

uint32_t own_pid_namespace(void)
{
	struct stat namespace = { .st_ino = INITIAL_PID_NAMESPACE };

	stat("/proc/self/ns/pid", &namespace);
	return namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : namespace.st_ino;
}

int procfs_ensure_own(void)
{
	scoped_free char *ids = status_line("/proc/self/status", "NSpid");

	/*
	 * NSpid lists this process's id in each pid namespace, from that of /proc inwards. The ids
	 * may be equal, so only their number tells whether /proc belongs to our namespace.
	 */
	if (ids ? strchr(ids, '\t') == strrchr(ids, '\t') : !access("/proc/self/status", F_OK))
		return 0;
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
	    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return error_set(
			errno,
			"/proc does not show this pid namespace, and cannot be mounted (%m); run `mount -t proc proc /proc`");
	return 0;
}
