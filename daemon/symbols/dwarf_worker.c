#include "daemon/symbols/dwarf_worker.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/binary/debug_file.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/debuginfod.h"

/* The time limit for one question. A well-formed file takes about a twentieth of it. */
#define BASE_TIME_LIMIT (10 * SECOND)
#define BYTES_PER_EXTRA_SECOND (2 << 20)
#define MAX_TIME_LIMIT (120 * SECOND)

static uint64_t deadline_within(const struct dwarf_worker *worker, uint64_t deadline)
{
	return worker->deadline ? MIN(worker->deadline, deadline) : deadline;
}

static bool is_past_deadline(const struct dwarf_worker *worker)
{
	return worker->deadline && monotonic_now() >= worker->deadline;
}

/* Returns the child's wait status. */
static int child_end(struct dwarf_worker *worker)
{
	int status = 0;

	kill(worker->pid, SIGKILL);
	waitpid(take_replacing(worker->pid, 0), &status, 0);
	fd_drop(&worker->socket);
	return status;
}

void dwarf_worker_stop(struct dwarf_worker *worker)
{
	if (worker->pid)
		child_end(worker);
}

/* The child's first message is the result of giving up its privileges. */
static int child_start(struct dwarf_worker *worker)
{
	scoped_free struct bytes report = { 0 };
	enum message_kind kind;
	int r = channel_spawn(DWARF_WORKER_COMMAND, true, &worker->pid, &worker->socket);

	if (r < 0)
		return r;
	r = channel_receive(worker->socket, &kind, &report, NULL,
			    deadline_within(worker, monotonic_now() + MAX_TIME_LIMIT));
	if (r == 0 && report.count == sizeof(r))
		memcpy(&r, report.items, sizeof(r));
	return r;
}

/* Starts the child if there is none, and returns whether there is one now. */
static bool child_ensure(struct dwarf_worker *worker)
{
	if (worker->pid || worker->unavailable)
		return !worker->unavailable;

	int r = child_start(worker);

	if (r == 0)
		return true;
	dwarf_worker_stop(worker);
	worker->unavailable = true;
	if (!is_past_deadline(worker))
		log_message(
			r,
			"warning: cannot start a child as user nobody: %m; lines and demangled names need one, so allow CAP_SETUID and CAP_SETGID");
	return false;
}

/* Finds a file that the DWARF of @file refers to, and that the child has asked for. */
static struct elf_file *companion_find(const struct symbol_files *files,
				       const struct elf_file *file, enum message_kind kind,
				       const char *path)
{
	const struct image *image = files->image;
	const struct dwarf_origin origin = { image->path, &image->status, image->root, file,
					     file != image->elf };
	char build_id[BUILD_ID_TEXT_SIZE];

	if (kind == MESSAGE_OPEN_SPLIT)
		return debug_file_find_split(&origin, path);
	if (kind == MESSAGE_OPEN_PACKAGE)
		return debug_file_find_package(&origin, basename(files->path));

	struct elf_file *shared = debug_file_find_shared(&origin, build_id);

	if (!shared)
		shared = debug_dirs_find(files->options->debug_dirs, build_id, files->path);
	if (!shared && !files->options->offline)
		shared = debuginfod_fetch(build_id, files->path);
	return shared;
}

/* Sends a question, and serves the child's requests for files until the answer comes. */
static int question_run(struct dwarf_worker *worker, struct symbol_files *files,
			enum message_kind kind, struct span question, const struct elf_file *file,
			struct bytes *answer)
{
	uint64_t size = question.size + (file ? file->bytes.size : 0);
	uint64_t extra_seconds =
		MIN(size / BYTES_PER_EXTRA_SECOND, (MAX_TIME_LIMIT - BASE_TIME_LIMIT) / SECOND);
	uint64_t deadline =
		deadline_within(worker, monotonic_now() + BASE_TIME_LIMIT + extra_seconds * SECOND);
	bool has_sought_shared = false;
	int r = channel_send(worker->socket, kind, question.data, question.size,
			     file ? file->fd : -1, deadline);

	while (r == 0) {
		r = channel_receive(worker->socket, &kind, answer, NULL, deadline);
		if (r < 0 || kind == MESSAGE_ANSWER)
			return r;
		if (!file || kind < MESSAGE_OPEN_SHARED || kind > MESSAGE_OPEN_PACKAGE)
			return -EPROTO;

		uint64_t asked = monotonic_now();
		scoped(elf_file_drop) struct elf_file *companion =
			companion_find(files, file, kind, (const char *)answer->items);

		/* A package is optional, since the .dwo files are sought next. */
		files->lacks_companion |= !companion && kind != MESSAGE_OPEN_PACKAGE;
		/* The time of a download does not count against the child. */
		if (kind == MESSAGE_OPEN_SHARED && !take_replacing(has_sought_shared, true))
			deadline += monotonic_now() - asked;
		r = channel_send(worker->socket, MESSAGE_ANSWER, NULL, 0,
				 companion ? companion->fd : -1, deadline);
	}
	return r;
}

static const char *failure_describe(int result, int status)
{
	if (result == -ETIMEDOUT)
		return "took too long";
	if (result != -EPIPE)
		return "gave an unusable answer";
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OWN_FAILURE)
		return "ran out of memory, or lacks libdw or liblzma";
	return "crashed";
}

bool dwarf_worker_ask(struct dwarf_worker *worker, struct symbol_files *files,
		      enum message_kind kind, struct span question, const struct elf_file *file,
		      struct bytes *answer)
{
	static const char *const subjects[] = {
		[MESSAGE_LINES] = "DWARF",	  [MESSAGE_DEMANGLE] = "mangled names",
		[MESSAGE_UNXZ] = "MiniDebugInfo", [MESSAGE_CHECKSUMS] = "list of sources",
		[MESSAGE_CODE] = "instructions",
	};
	uid_t owner = image_owner(files->image);

	if (is_past_deadline(worker) || (files->failed_questions & (1U << kind)))
		return false;
	if (take_replacing(worker->owner, owner) != owner)
		dwarf_worker_stop(worker);
	if (!child_ensure(worker))
		return false;

	int r = question_run(worker, files, kind, question, file, answer);

	if (r == 0)
		return true;

	const char *failure = failure_describe(r, child_end(worker));

	if (is_past_deadline(worker))
		return false;
	if (!files->failed_questions)
		log_warning("the reader of the %s of %s %s; that file keeps its plain symbols",
			    subjects[kind], files->image->path, failure);
	files->failed_questions |= 1U << kind;
	return false;
}

bool dwarf_worker_has_answered(const struct dwarf_worker *worker, const struct symbol_files *files)
{
	return !files->failed_questions && !worker->unavailable && !is_past_deadline(worker);
}

bool dwarf_worker_ask_about_profile(struct dwarf_worker *worker, enum message_kind kind,
				    struct span question, struct bytes *answer)
{
	if (!child_ensure(worker))
		return false;

	int r = question_run(worker, NULL, kind, question, NULL, answer);

	if (r == 0)
		return true;
	log_warning("the reader of the profile's mangled names %s; some of them stay mangled",
		    failure_describe(r, child_end(worker)));
	worker->unavailable = true;
	return false;
}
