#include "daemon/process/task_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "daemon/base/text.h"
#include "daemon/os/procfs.h"

/*
 * The limit on the list of a process's mappings, with their paths. Mappings beyond it are looked up
 * one by one, when a sample reaches them.
 */
#define MAX_MAPPINGS_SIZE (32 << 20)

char *task_mapping_link(const struct process_event *mapping)
{
	return string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->tid,
			     mapping->start, mapping->end);
}

/*
 * The maps file writes a newline as \012 but does not escape a backslash, so that text is
 * ambiguous. The link in map_files has the true path.
 */
static void path_unescape(struct process_event *mapping)
{
	mapping->path[strcspn(mapping->path, "\n")] = '\0';
	if (!strstr(mapping->path, "\\012"))
		return;

	scoped_free char *link = task_mapping_link(mapping);
	ssize_t length = readlink(link, mapping->path, strlen(mapping->path));

	if (length > 0)
		mapping->path[length] = '\0';
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". Returns whether it is executable. */
static bool mapping_parse(char *line, struct process_event *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6)
		return false;

	bool executable = line[3] == 'x';

	mapping->file_offset = strtoull(line + 6, &line, 16);

	unsigned int major = strtoul(line, &line, 16), minor = strtoul(line + 1, &line, 16);

	mapping->file.device = makedev(major, minor);
	mapping->file.inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	path_unescape(mapping);
	return executable;
}

/*
 * Anonymous memory that directly follows a file may be a part of that file which was copied in
 * place, for example onto huge pages.
 */
static void mapping_continue(struct process_event *mapping, const struct process_event *previous)
{
	if ((mapping->file.inode && !text_starts_with(mapping->path, "/anon_hugepage ")) ||
	    *mapping->path == '[' || !previous->file.inode || previous->end != mapping->start)
		return;
	mapping->maybe_copy = true;
	mapping->file = previous->file;
	mapping->file_offset = previous->file_offset + (previous->end - previous->start);
	mapping->path = previous->path;
}

struct mappings_request {
	uint64_t pid, only_at;
};

/* Appends each mapping as its struct and then its path. Returns whether the task has any. */
static bool mappings_append(struct bytes *answer, const struct mappings_request *request, pid_t tid)
{
	scoped_free char *path = string_format("/proc/%d/maps", tid), *line = NULL;
	scoped_free char *previous_line = NULL;
	scoped(file_drop) FILE *file = fopen(path, "re");
	struct process_event previous = { 0 };
	size_t capacity = 0, previous_capacity = 0;
	bool found = false;

	while (file && getline(&line, &capacity, file) > 0) {
		struct process_event mapping = { .kind = PROCESS_MAP,
						 .pid = (pid_t)request->pid,
						 .tid = tid };

		if (mapping_parse(line, &mapping)) {
			struct process_event reported = mapping;

			mapping_continue(&reported, &previous);
			if (answer->count < MAX_MAPPINGS_SIZE &&
			    (!request->only_at ||
			     request->only_at - mapping.start < mapping.end - mapping.start)) {
				bytes_append(answer, &reported, sizeof(reported));
				bytes_append(answer, reported.path, strlen(reported.path) + 1);
			}
			found = true;
		}
		previous = mapping;
		line = take_replacing(previous_line, line);
		capacity = take_replacing(previous_capacity, capacity);
	}
	return found;
}

static void mappings_list(const void *data, int unused, struct io_answer *answer)
{
	const struct mappings_request *request = data;
	pid_t pid = (pid_t)request->pid;

	(void)unused;
	if (mappings_append(&answer->bytes, request, pid))
		return;

	/* A leader that has exited shows no mappings, even though its threads run on. */
	scoped_free char *folder = string_format("/proc/%d/task", pid);
	scoped_free struct pid_list tids = { 0 };

	procfs_list(folder, &tids);
	array_for_each(tid, &tids) {
		if (*tid != pid && mappings_append(&answer->bytes, request, *tid))
			return;
	}
}
IO_FUNCTION_REGISTER(mappings_list);

int task_mappings_read(struct io_client process, uint64_t only_at,
		       void (*report)(void *, const struct process_event *), void *context)
{
	struct mappings_request request = { process.tid, only_at };
	scoped_answer(answer);
	int count = 0;

	if (!io_request_run(&(struct io_request){ mappings_list, IO_ARGUMENT(request), -1,
						  .client = process },
			    &answer))
		return -ETIMEDOUT;
	for (size_t at = 0; at < answer.bytes.count; count++) {
		struct process_event mapping;

		memcpy(&mapping, answer.bytes.items + at, sizeof(mapping));
		mapping.path = (char *)answer.bytes.items + at + sizeof(mapping);
		at += sizeof(mapping) + strlen(mapping.path) + 1;
		report(context, &mapping);
	}
	return count;
}

struct memory_request {
	uint64_t tid, address, size;
};

static void memory_copy(const void *data, int unused, struct io_answer *answer)
{
	const struct memory_request *request = data;
	scoped_free char *path = string_format("/proc/%d/mem", (pid_t)request->tid);
	scoped_fd memory = open(path, O_RDONLY | O_CLOEXEC);

	(void)unused;
	if (pread(memory, array_extend(&answer->bytes, request->size), request->size,
		  (off_t)request->address) != (ssize_t)request->size)
		answer->bytes.count = 0;
}
IO_FUNCTION_REGISTER(memory_copy);

bool task_memory_read(struct io_client task, uint64_t address, void *bytes, size_t size)
{
	struct memory_request request = { task.tid, address, size };
	scoped_answer(answer);

	if (!io_request_run(
		    &(struct io_request){ memory_copy, IO_ARGUMENT(request), -1, .client = task },
		    &answer) ||
	    answer.bytes.count != size)
		return false;
	memcpy(bytes, answer.bytes.items, size);
	return true;
}
