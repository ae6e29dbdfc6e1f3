#include "daemon/symbols/dwarf_worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/binary/debug_file.h"
#include "daemon/symbols/debuginfod.h"

/* For one question. Honest work goes some twenty times as fast. */
#define BASE_TIME_LIMIT (10 * SECOND)
#define BYTES_PER_EXTRA_SECOND (2 << 20)
#define MAX_TIME_LIMIT (120 * SECOND)

static uint64_t deadline_within(const struct dwarf_worker *reader, uint64_t deadline)
{
	return reader->deadline && reader->deadline < deadline ? reader->deadline : deadline;
}

static bool is_past_deadline(const struct dwarf_worker *reader)
{
	return reader->deadline && monotonic_now() >= reader->deadline;
}

/* Returns the child's wait status. */
static int child_end(struct dwarf_worker *reader)
{
	int status = 0;

	kill(reader->pid, SIGKILL);
	waitpid(take_replacing(reader->pid, 0), &status, 0);
	fd_drop(&reader->socket);
	return status;
}

void dwarf_worker_stop(struct dwarf_worker *reader)
{
	if (reader->pid)
		child_end(reader);
}

/* The child first reports, as an errno, whether it could give up its privileges. */
static bool child_start(struct dwarf_worker *reader)
{
	scoped_free struct bytes report = { 0 };
	enum message_kind kind;
	int error = channel_spawn(DWARF_WORKER_COMMAND, true, &reader->pid, &reader->socket);

	if (!error)
		error = channel_receive(reader->socket, &kind, &report, NULL,
					deadline_within(reader, monotonic_now() + MAX_TIME_LIMIT));
	if (!error && report.count == sizeof(error))
		memcpy(&error, report.items, sizeof(error));
	if (!error)
		return true;
	dwarf_worker_stop(reader);
	reader->unavailable = true;
	if (is_past_deadline(reader))
		return false;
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

static int converse(struct dwarf_worker *reader, struct image *image, enum message_kind kind,
		    struct span question, const struct elf_file *file, struct bytes *answer)
{
	uint64_t size = question.size + (file ? file->bytes.size : 0);
	uint64_t seconds = size / BYTES_PER_EXTRA_SECOND;
	uint64_t deadline = monotonic_now() + (seconds < (MAX_TIME_LIMIT - BASE_TIME_LIMIT) / SECOND
						       ? BASE_TIME_LIMIT + seconds * SECOND
						       : MAX_TIME_LIMIT);
	bool shared_sought = false;

	deadline = deadline_within(reader, deadline);

	int r = channel_send(reader->socket, kind, question.data, question.size,
			     file ? file->fd : -1, deadline);

	while (r == 0) {
		r = channel_receive(reader->socket, &kind, answer, NULL, deadline);
		if (r < 0 || kind == MESSAGE_ANSWER)
			return r;
		if (!file || kind < MESSAGE_OPEN_SHARED || kind > MESSAGE_OPEN_PACKAGE)
			return -EPROTO;

		uint64_t asked = monotonic_now();
		scoped(elf_file_drop) struct elf_file *companion =
			companion_find(image, file, kind, (const char *)answer->items);

		/* A download is not the child's time. */
		if (kind == MESSAGE_OPEN_SHARED && !take_replacing(shared_sought, true))
			deadline += monotonic_now() - asked;
		r = channel_send(reader->socket, MESSAGE_ANSWER, NULL, 0,
				 companion ? companion->fd : -1, deadline);
	}
	return r;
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

bool dwarf_worker_ask(struct dwarf_worker *reader, struct image *image, enum message_kind kind,
		      struct span question, const struct elf_file *file, struct bytes *answer)
{
	static const char *const subjects[] = {
		[MESSAGE_LINES] = "DWARF",
		[MESSAGE_DEMANGLE] = "mangled names",
		[MESSAGE_UNXZ] = "MiniDebugInfo",
	};

	if (reader->unavailable || is_past_deadline(reader) ||
	    (image->failed_questions & (1U << kind)))
		return false;
	if (reader->owner != image_owner(image))
		dwarf_worker_stop(reader);
	reader->owner = image_owner(image);
	if (!reader->pid && !child_start(reader))
		return false;

	int error = -converse(reader, image, kind, question, file, answer);

	if (!error)
		return true;
	const char *failure = failure_describe(error, child_end(reader));

	if (is_past_deadline(reader))
		return false;
	if (!image->failed_questions)
		log_warning("the reader of the %s of %s %s; that file keeps its plain symbols",
			    subjects[kind], image->path, failure);
	image->failed_questions |= 1U << kind;
	return false;
}

bool dwarf_worker_ask_about_profile(struct dwarf_worker *reader, enum message_kind kind,
				    struct span question, struct bytes *answer)
{
	if (reader->unavailable || (!reader->pid && !child_start(reader)))
		return false;

	int error = -converse(reader, NULL, kind, question, NULL, answer);

	if (!error)
		return true;
	log_warning("the reader of the profile's mangled names %s; some of them stay mangled",
		    failure_describe(error, child_end(reader)));
	reader->unavailable = true;
	return false;
}
