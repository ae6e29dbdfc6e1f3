#include "daemon/symbols/reader.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/process/debug_file.h"
#include "daemon/symbols/debuginfod.h"

/* For one question. Honest work goes some twenty times as fast. */
#define BASE_TIME_LIMIT (10 * SECOND)
#define BYTES_PER_EXTRA_SECOND (2 << 20)
#define MAX_TIME_LIMIT (120 * SECOND)

/* Returns the child's wait status. */
static int child_end(struct reader *reader)
{
	int status = 0;

	kill(reader->pid, SIGKILL);
	waitpid(take_replacing(reader->pid, 0), &status, 0);
	fd_drop(&reader->socket);
	return status;
}

void reader_stop(struct reader *reader)
{
	if (reader->pid)
		child_end(reader);
}

/* Returns 0 or an errno. */
static int child_spawn(struct reader *reader)
{
	char *arguments[] = { "unspool", READER_COMMAND, NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], CHANNEL_FD);
	for (int fd = 0; fd < CHANNEL_FD; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, CHANNEL_FD + 1);

	int error =
		posix_spawn(&reader->pid, "/proc/self/exe", &actions, NULL, arguments, environment);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	reader->socket = ends[0];
	if (error) {
		reader->pid = 0;
		fd_drop(&reader->socket);
	}
	return error;
}

/* The child first reports, as an errno, whether it could give up its privileges. */
static bool child_start(struct reader *reader)
{
	scoped_free struct bytes report = { 0 };
	enum message_kind kind;
	int error = child_spawn(reader);

	if (!error && !channel_receive(reader->socket, &kind, &report, NULL,
				       monotonic_now() + MAX_TIME_LIMIT))
		error = errno;
	else if (!error && report.count == sizeof(error))
		memcpy(&error, report.items, sizeof(error));
	if (!error)
		return true;
	reader_stop(reader);
	reader->unavailable = true;
	log_message(
		error,
		"warning: cannot start a child as user nobody: %m; lines and demangled names need one, so allow CAP_SETUID and CAP_SETGID");
	return false;
}

static struct elf_file *companion_find(struct image *image, const struct elf_file *file,
				       enum message_kind kind, const char *path)
{
	char build_id[BUILD_ID_TEXT_SIZE];

	if (kind == MESSAGE_OPEN_SPLIT)
		return debug_file_find_split(image, path);
	if (kind == MESSAGE_OPEN_PACKAGE)
		return debug_file_find_package(image);
	return debug_file_find_shared(image, file, build_id)
		       ?: debuginfod_fetch(build_id, image->path);
}

static bool converse(struct reader *reader, struct image *image, enum message_kind kind,
		     struct span question, const struct elf_file *file, struct bytes *answer)
{
	uint64_t size = question.size + (file ? file->bytes.size : 0);
	uint64_t seconds = size / BYTES_PER_EXTRA_SECOND;
	uint64_t deadline = monotonic_now() + (seconds < (MAX_TIME_LIMIT - BASE_TIME_LIMIT) / SECOND
						       ? BASE_TIME_LIMIT + seconds * SECOND
						       : MAX_TIME_LIMIT);
	bool shared_sought = false;

	if (!channel_send(reader->socket, kind, question, file ? file->fd : -1, deadline))
		return false;
	while (channel_receive(reader->socket, &kind, answer, NULL, deadline)) {
		if (kind == MESSAGE_ANSWER)
			return true;
		if (!file || kind < MESSAGE_OPEN_SHARED || kind > MESSAGE_OPEN_PACKAGE) {
			errno = EPROTO;
			return false;
		}

		uint64_t asked = monotonic_now();
		scoped(elf_file_drop) struct elf_file *companion =
			companion_find(image, file, kind, (const char *)answer->items);

		/* A download is not the child's time. */
		if (kind == MESSAGE_OPEN_SHARED && !take_replacing(shared_sought, true))
			deadline += monotonic_now() - asked;
		if (!channel_send(reader->socket, MESSAGE_ANSWER, (struct span){ 0 },
				  companion ? companion->fd : -1, deadline))
			return false;
	}
	return false;
}

static const char *failure_describe(int error, int status)
{
	if (error == ETIMEDOUT)
		return "took too long";
	if (error != EPIPE)
		return "gave an unusable answer";
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OWN_FAILURE)
		return "ran out of memory, or lacks libdw or liblzma";
	return "crashed";
}

bool reader_ask(struct reader *reader, struct image *image, enum message_kind kind,
		struct span question, const struct elf_file *file, struct bytes *answer)
{
	static const char *const subjects[] = {
		[MESSAGE_LINES] = "DWARF",
		[MESSAGE_DEMANGLE] = "mangled names",
		[MESSAGE_UNXZ] = "MiniDebugInfo",
	};

	if (reader->unavailable || (image->failed_questions & (1U << kind)))
		return false;
	if (reader->owner != image->status.st_uid)
		reader_stop(reader);
	reader->owner = image->status.st_uid;
	if (!reader->pid && !child_start(reader))
		return false;
	if (converse(reader, image, kind, question, file, answer))
		return true;

	int error = errno;
	const char *failure = failure_describe(error, child_end(reader));

	if (!image->failed_questions)
		log_warning("the reader of the %s of %s %s; that file keeps its plain symbols",
			    subjects[kind], image->path, failure);
	image->failed_questions |= 1U << kind;
	return false;
}
