#include "daemon/os/io_helper.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/procfs.h"
#include "daemon/os/subordinate_ids.h"

#define ANSWER_TIMEOUT (SECOND / 2)
/* A helper that is runnable is not blocked, so its timeout is extended up to this many times. */
#define MAX_EXTENSIONS 20
#define ABANDONED_LIFETIME (30 * SECOND)
#define MAX_ABANDONED_FOR_USER 4
#define MAX_ABANDONED 64

struct helper {
	pid_t pid;
	int socket, pidfd; /* -1 if there is no helper, or if it is the child of another process */

	/* These are set once the helper is abandoned. */
	struct io_request request; /* owns a copy of the argument */
	uint64_t abandoned_at;
	bool is_answer_taken;
};

/* This state is global because descriptors and children belong to the whole process. */
static struct {
	pthread_mutex_t lock;
	bool is_started;
	pid_t owner; /* the helpers' parent; a fork of it starts helpers of its own */
	struct helper current;
	ARRAY(struct helper) abandoned;
} helpers = { PTHREAD_MUTEX_INITIALIZER, .current = { .socket = -1, .pidfd = -1 } };

/* The linker defines these as the bounds of the section that IO_FUNCTION_REGISTER() fills. */
extern io_function *const functions[] __asm__("__start_io_functions");
extern io_function *const functions_end[] __asm__("__stop_io_functions");

static uint64_t function_count(void)
{
	return functions_end - functions;
}

/* For a function that was not registered, returns an index that the helper refuses. */
static uint64_t function_index(io_function *function)
{
	uint64_t index = 0;

	while (index < function_count() && functions[index] != function)
		index++;
	return index;
}

int io_helper_main(int argc, char **argv)
{
	scoped_free struct bytes message = { 0 };
	enum message_kind kind;
	uint64_t index;

	(void)argc, (void)argv;
	prctl(PR_SET_NAME, "unspool-io");
	prctl(PR_SET_DUMPABLE, 0);
	/* An abandoned helper must not hold a shell's pipe open, or keep a folder busy. */
	close_range(0, STDERR_FILENO, 0);
	if (setpgid(0, 0) < 0 || chdir("/") < 0)
		return EXIT_OWN_FAILURE;
	for (;;) {
		scoped_answer(answer);
		scoped_fd fd = -1;

		if (channel_receive(CHANNEL_FD, &kind, &message, &fd, NO_DEADLINE) < 0 ||
		    kind != MESSAGE_IO_REQUEST)
			return 0;
		if (message.count < sizeof(index))
			return EXIT_OWN_FAILURE;
		memcpy(&index, message.items, sizeof(index));
		if (index >= function_count())
			return EXIT_OWN_FAILURE;
		functions[index](message.items + sizeof(index), fd, &answer);
		channel_send(CHANNEL_FD, MESSAGE_ANSWER, answer.bytes.items, answer.bytes.count,
			     answer.fd, NO_DEADLINE);
	}
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static void helper_close(struct helper *helper)
{
	fd_drop(&helper->socket);
	fd_drop(&helper->pidfd);
}

/* This waits for the helper to exit, so it must not be called for one that is blocked. */
static void helper_kill(struct helper *helper)
{
	pidfd_send_signal(helper->pidfd, SIGKILL, NULL, 0);
	waitid(P_PIDFD, helper->pidfd, &(siginfo_t){ 0 }, WEXITED);
	helper_close(helper);
}

static int helper_start(struct helper *helper)
{
	int r = channel_spawn(IO_HELPER_COMMAND, false, &helper->pid, &helper->socket);

	if (r < 0)
		return r;
	helper->pidfd = pidfd_open(helper->pid, 0);
	setsockopt(helper->socket, SOL_SOCKET, SO_RCVTIMEO,
		   &(struct timeval){ .tv_usec = ANSWER_TIMEOUT / 1000 }, sizeof(struct timeval));
	return 0;
}

static void helpers_kill(void)
{
	if (helpers.owner != getpid())
		return;
	helper_kill(&helpers.current);
	array_for_each(helper, &helpers.abandoned)
		pidfd_send_signal(helper->pidfd, SIGKILL, NULL, 0);
}

int io_helper_start(void)
{
	if (take_replacing(helpers.is_started, true))
		return 0;
	helpers.owner = getpid();
	atexit(helpers_kill);

	int r = helper_start(&helpers.current);

	if (r < 0)
		return error_set(r,
				 "cannot start a child: %m; raise the limits on tasks and files");
	return 0;
}

/* Even a helper that has answered may block as it exits, so only those that are gone are reaped. */
static void abandoned_sweep(void)
{
	for (size_t i = helpers.abandoned.count; i--;) {
		struct helper *helper = &helpers.abandoned.items[i];

		if (is_readable(helper->pidfd)) {
			helper_kill(helper);
			free((void *)helper->request.argument.data);
			*helper = helpers.abandoned.items[--helpers.abandoned.count];
		} else if (helper->is_answer_taken ||
			   monotonic_now() - helper->abandoned_at > ABANDONED_LIFETIME ||
			   (!helper->request.accepts_late_answer && is_readable(helper->socket))) {
			pidfd_send_signal(helper->pidfd, SIGKILL, NULL, 0);
		}
	}
}

pid_t io_helper_pid(void)
{
	return helpers.current.pid;
}

void io_helper_sweep(void)
{
	pthread_mutex_lock(&helpers.lock);
	abandoned_sweep();
	pthread_mutex_unlock(&helpers.lock);
}

static struct helper *abandoned_find(const struct io_request *request)
{
	array_for_each(helper, &helpers.abandoned) {
		const struct io_argument *argument = &helper->request.argument;

		if (!helper->is_answer_taken && helper->request.function == request->function &&
		    argument->size == request->argument.size &&
		    !memcmp(argument->data, request->argument.data, argument->size))
			return helper;
	}
	return NULL;
}

/*
 * Limits how many abandoned helpers a task or a user can cause. Root owns most of what runs, so a
 * request for root is refused only if it accesses the same file system as the blocked ones.
 */
static bool is_refused(const struct io_request *request)
{
	const struct io_client *client = &request->client;
	size_t similar = 0;

	array_for_each(helper, &helpers.abandoned) {
		const struct io_request *blocked = &helper->request;

		if (client->tid && client->tid == blocked->client.tid &&
		    !blocked->accepts_late_answer)
			return true;
		similar += user_for_limits(client->user) == user_for_limits(blocked->client.user) &&
			   (client->user || request->device == blocked->device);
	}
	return similar >= MAX_ABANDONED_FOR_USER ||
	       (client->user && helpers.abandoned.count >= MAX_ABANDONED);
}

static bool answer_await(const struct helper *helper)
{
	char first;

	for (int i = 0; i < MAX_EXTENSIONS; i++) {
		if (recv(helper->socket, &first, 1, MSG_PEEK) >= 0)
			return true;
		if (errno != EINTR && !task_is_runnable(helper->pid))
			break;
	}
	return is_readable(helper->socket);
}

static int answer_receive(const struct helper *helper, struct io_answer *answer)
{
	return channel_receive(helper->socket, NULL, &answer->bytes, &answer->fd, NO_DEADLINE);
}

static void helper_abandon(struct helper *helper, const struct io_request *request)
{
	struct bytes copy = { 0 };

	bytes_append(&copy, request->argument.data, request->argument.size);
	helper->request = *request;
	helper->request.argument.data = copy.items;
	helper->abandoned_at = monotonic_now();
	array_append(&helpers.abandoned, *helper);
	*helper = (struct helper){ .socket = -1, .pidfd = -1 };
}

static bool helper_ask(struct helper *helper, const struct io_request *request,
		       struct io_answer *answer)
{
	uint64_t index = function_index(request->function);
	scoped_free struct bytes message = { 0 };

	bytes_append(&message, &index, sizeof(index));
	bytes_append(&message, request->argument.data, request->argument.size);
	if (helper->socket < 0 && helper_start(helper) < 0)
		return false;

	bool sent = channel_send(helper->socket, MESSAGE_IO_REQUEST, message.items, message.count,
				 request->fd, NO_DEADLINE) == 0;

	if (sent && !answer_await(helper))
		helper_abandon(helper, request);
	else if (sent && answer_receive(helper, answer) == 0)
		return true;
	else
		helper_kill(helper);
	return false;
}

static bool request_forward(const struct io_request *request, struct io_answer *answer)
{
	/* After a fork, the inherited helpers still serve the parent. */
	if (take_replacing(helpers.owner, getpid()) != getpid()) {
		helper_close(&helpers.current);
		array_for_each(helper, &helpers.abandoned)
			helper_close(helper);
	}
	abandoned_sweep();

	struct helper *late = abandoned_find(request);

	if (!late)
		return !is_refused(request) && helper_ask(&helpers.current, request, answer);
	if (!request->accepts_late_answer || !is_readable(late->socket))
		return false;

	late->is_answer_taken = true;
	return answer_receive(late, answer) == 0;
}

bool io_request_run(const struct io_request *request, struct io_answer *answer)
{
	if (!helpers.is_started) {
		request->function(request->argument.data, request->fd, answer);
		return true;
	}
	pthread_mutex_lock(&helpers.lock);

	bool answered = request_forward(request, answer);

	pthread_mutex_unlock(&helpers.lock);
	return answered;
}
