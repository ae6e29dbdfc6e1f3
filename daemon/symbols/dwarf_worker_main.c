/*
 * The child's side of dwarf_worker.h. It gives up its privileges, and then answers questions until
 * the socket closes.
 */
#include <lzma.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "daemon/base/dlopen.h"
#include "daemon/base/log.h"
#include "daemon/os/privileges.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/disassembler.h"
#include "daemon/symbols/dwarf_lines.h"
#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/source_checksums.h"

#define MAX_MEMORY (UINT64_C(4) << 30)
#define MAX_UNXZ_SIZE (64 << 20)
#define MAX_UNXZ_MEMORY (128 << 20)

static int limit_set(int resource, rlim_t value)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_max = limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
	return setrlimit(resource, &limit);
}

/* Leaves no message, since the child has no terminal to print it on. */
static int confine(void)
{
	int r = privileges_drop(NOBODY, NOBODY);

	if (r)
		return r;
	/* A new session has no terminal, so the child cannot type into the user's. */
	if (setsid() < 0 || chdir("/") || limit_set(RLIMIT_CORE, 0) || limit_set(RLIMIT_NPROC, 0))
		return -errno;
#ifndef __SANITIZE_ADDRESS__ /* the sanitizer's shadow memory is far larger */
	if (limit_set(RLIMIT_DATA, MAX_MEMORY))
		return -errno;
#endif
	return 0;
}

static void unxz(const struct bytes *stream, struct bytes *contents)
{
	uint64_t memory = MAX_UNXZ_MEMORY;
	size_t read = 0, written = 0;
	lzma_ret result = LAZY("liblzma.so.5", lzma_stream_buffer_decode)(
		&memory, 0, NULL, stream->items, &read, stream->count,
		array_extend(contents, MAX_UNXZ_SIZE), &written, MAX_UNXZ_SIZE);

	contents->count = result == LZMA_OK ? written : 0;
}

static void names_convert(const struct bytes *names, char *(*convert)(const char *name),
			  struct bytes *answer)
{
	for (size_t at = 0; at < names->count;) {
		const char *name = (const char *)names->items + at;
		scoped_free char *readable = convert(name);

		bytes_append_string(answer, readable ?: "");
		at += strlen(name) + 1;
	}
}

static bool question_answer(void)
{
	scoped_free struct bytes question = { 0 };
	scoped_free struct bytes answer = { 0 };
	scoped_fd file = -1;
	enum message_kind kind;

	if (channel_receive(CHANNEL_FD, &kind, &question, &file, NO_DEADLINE) < 0)
		return false;
	if (kind == MESSAGE_LINES)
		dwarf_lines_find(take_fd(file), &question, &answer);
	else if (kind == MESSAGE_CHECKSUMS)
		source_checksums_list(take_fd(file), &answer);
	else if (kind == MESSAGE_CODE)
		disassembler_run(&question, &answer);
	else if (kind == MESSAGE_DEMANGLE)
		names_convert(&question, demangle, &answer);
	else if (kind == MESSAGE_PARAMETERS)
		names_convert(&question, demangle_parameters, &answer);
	else
		unxz(&question, &answer);
	return channel_send(CHANNEL_FD, MESSAGE_ANSWER, answer.items, answer.count, -1,
			    NO_DEADLINE) == 0;
}

int dwarf_worker_main(int argc, char **argv)
{
	int r = confine();

	(void)argc;
	prctl(PR_SET_NAME, "unspool-reader");
	if (channel_send(CHANNEL_FD, MESSAGE_ANSWER, &r, sizeof(r), -1, NO_DEADLINE) < 0 || r) {
		log_message(0, "%s is for unspool's own use; `unspool --help` lists the commands",
			    argv[0]);
		return EXIT_OWN_FAILURE;
	}
	while (question_answer())
		;
	return 0;
}
