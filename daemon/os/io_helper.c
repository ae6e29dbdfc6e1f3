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

#define PATIENCE (SECOND / 2)
/* A runner that is on a CPU, or waits for one, gets this many times as long. */
#define MAX_EXTENSIONS 20
#define OVERDUE_LIFETIME (30 * SECOND)
#define MAX_OVERDUE_FOR_USER 4
#define MAX_OVERDUE 64

struct runner {
	pid_t pid;
	int socket, pidfd; /* -1 for none, and in a fork of ours, whose children they are not */

	/* Once it is overdue. */
	struct io_request errand; /* with a copy of the request */
	uint64_t since;
	bool is_spent; /* its late answer has been taken */
};

/* Descriptors and children belong to the whole process, and so does this. */
static struct {
	pthread_mutex_t lock;
	bool delegates;
	pid_t owner;
	struct runner current;
	ARRAY(struct runner) overdue;
} runners = { PTHREAD_MUTEX_INITIALIZER, .current = { .socket = -1, .pidfd = -1 } };

/* The linker defines these, as the bounds of the section that IO_FUNCTION_REGISTER() fills. */
extern io_function *const works[] __asm__("__start_io_functions");
extern io_function *const works_end[] __asm__("__stop_io_functions");

static uint64_t work_count(void)
{
	return works_end - works;
}

/* For a function that was not registered, an index that the runner refuses. */
static uint64_t work_index(io_function *work)
{
	uint64_t index = 0;

	while (index < work_count() && works[index] != work)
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
	/* If it is left behind, it must not keep a pipeline from ending, or a folder busy. */
	close_range(0, STDERR_FILENO, 0);
	if (setpgid(0, 0) < 0 || chdir("/") < 0)
		return EXIT_OWN_FAILURE;
	for (;;) {
		scoped_answer(answer);
		scoped_fd fd = -1;

		if (!channel_receive(CHANNEL_FD, &kind, &message, &fd, NO_DEADLINE) ||
		    kind != MESSAGE_IO_REQUEST)
			return 0;
		if (message.count < sizeof(index))
			return EXIT_OWN_FAILURE;
		memcpy(&index, message.items, sizeof(index));
		if (index >= work_count())
			return EXIT_OWN_FAILURE;
		works[index](message.items + sizeof(index), fd, &answer);
		channel_send(CHANNEL_FD, MESSAGE_ANSWER, bytes_span(&answer.bytes), answer.fd,
			     NO_DEADLINE);
	}
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static void runner_forget(struct runner *runner)
{
	fd_drop(&runner->socket);
	fd_drop(&runner->pidfd);
}

/* For one that is not stuck. */
static void runner_end(struct runner *runner)
{
	pidfd_send_signal(runner->pidfd, SIGKILL, NULL, 0);
	waitid(P_PIDFD, runner->pidfd, &(siginfo_t){ 0 }, WEXITED);
	runner_forget(runner);
}

static int runner_start(struct runner *runner)
{
	int error = channel_spawn(IO_HELPER_COMMAND, false, &runner->pid, &runner->socket);

	if (error)
		return error;
	runner->pidfd = pidfd_open(runner->pid, 0);
	setsockopt(runner->socket, SOL_SOCKET, SO_RCVTIMEO,
		   &(struct timeval){ .tv_usec = PATIENCE / 1000 }, sizeof(struct timeval));
	return 0;
}

static void runners_end(void)
{
	if (runners.owner != getpid())
		return;
	runner_end(&runners.current);
	array_for_each(runner, &runners.overdue)
		pidfd_send_signal(runner->pidfd, SIGKILL, NULL, 0);
}

int io_helper_start(void)
{
	if (take_replacing(runners.delegates, true))
		return 0;
	runners.owner = getpid();
	atexit(runners_end);

	int error = runner_start(&runners.current);

	if (error)
		return error_set(error,
				 "cannot start a child: %m; raise the limits on tasks and files");
	return 0;
}

/* Even one that has answered may get stuck as it exits, so we wait for none. */
static void overdue_sweep(void)
{
	for (size_t i = runners.overdue.count; i--;) {
		struct runner *runner = &runners.overdue.items[i];

		if (is_readable(runner->pidfd)) {
			runner_end(runner);
			free((void *)runner->errand.request.data);
			*runner = runners.overdue.items[--runners.overdue.count];
		} else if (runner->is_spent || monotonic_now() - runner->since > OVERDUE_LIFETIME ||
			   (!runner->errand.keeps && is_readable(runner->socket))) {
			pidfd_send_signal(runner->pidfd, SIGKILL, NULL, 0);
		}
	}
}

pid_t io_helper_pid(void)
{
	return runners.current.pid;
}

void io_helper_sweep(void)
{
	pthread_mutex_lock(&runners.lock);
	overdue_sweep();
	pthread_mutex_unlock(&runners.lock);
}

static struct runner *overdue_find(const struct io_request *errand)
{
	array_for_each(runner, &runners.overdue) {
		const struct span *request = &runner->errand.request;

		if (!runner->is_spent && runner->errand.work == errand->work &&
		    request->size == errand->request.size &&
		    !memcmp(request->data, errand->request.data, request->size))
			return runner;
	}
	return NULL;
}

/*
 * Nobody may leave runners behind without end. But root owns most of what runs, so of root's
 * errands we refuse only those that look like the stuck ones.
 */
static bool is_refused(const struct io_request *errand)
{
	const struct io_client *client = &errand->client;
	size_t alike = 0;

	array_for_each(runner, &runners.overdue) {
		const struct io_request *stuck = &runner->errand;

		if (client->tid && client->tid == stuck->client.tid && !stuck->keeps)
			return true;
		alike += user_for_limits(client->user) == user_for_limits(stuck->client.user) &&
			 (client->user || errand->device == stuck->device);
	}
	return alike >= MAX_OVERDUE_FOR_USER ||
	       (client->user && runners.overdue.count >= MAX_OVERDUE);
}

static bool answer_await(const struct runner *runner)
{
	char first;

	for (int i = 0; i < MAX_EXTENSIONS; i++) {
		if (recv(runner->socket, &first, 1, MSG_PEEK) >= 0)
			return true;
		if (errno != EINTR && !task_is_runnable(runner->pid))
			break;
	}
	return is_readable(runner->socket);
}

static bool answer_receive(const struct runner *runner, struct io_answer *answer)
{
	enum message_kind kind;

	return channel_receive(runner->socket, &kind, &answer->bytes, &answer->fd, NO_DEADLINE);
}

static void runner_abandon(struct runner *runner, const struct io_request *errand)
{
	struct bytes request = { 0 };

	bytes_append(&request, errand->request.data, errand->request.size);
	runner->errand = *errand;
	runner->errand.request = bytes_span(&request);
	runner->since = monotonic_now();
	array_append(&runners.overdue, *runner);
	*runner = (struct runner){ .socket = -1, .pidfd = -1 };
}

static bool runner_ask(struct runner *runner, const struct io_request *errand,
		       struct io_answer *answer)
{
	uint64_t index = work_index(errand->work);
	scoped_free struct bytes message = { 0 };

	bytes_append(&message, &index, sizeof(index));
	bytes_append(&message, errand->request.data, errand->request.size);
	if (runner->socket < 0 && runner_start(runner))
		return false;

	bool sent = channel_send(runner->socket, MESSAGE_IO_REQUEST, bytes_span(&message),
				 errand->fd, NO_DEADLINE);

	if (sent && !answer_await(runner))
		runner_abandon(runner, errand);
	else if (sent && answer_receive(runner, answer))
		return true;
	else
		runner_end(runner);
	return false;
}

static bool io_request_delegate(const struct io_request *errand, struct io_answer *answer)
{
	if (take_replacing(runners.owner, getpid()) != getpid()) {
		runner_forget(&runners.current);
		array_for_each(runner, &runners.overdue)
			runner_forget(runner);
	}
	overdue_sweep();

	struct runner *late = overdue_find(errand);

	if (!late)
		return !is_refused(errand) && runner_ask(&runners.current, errand, answer);
	if (!errand->keeps || !is_readable(late->socket))
		return false;

	late->is_spent = true;
	return answer_receive(late, answer);
}

bool io_request_run(const struct io_request *errand, struct io_answer *answer)
{
	if (!runners.delegates) {
		errand->work(errand->request.data, errand->fd, answer);
		return true;
	}
	pthread_mutex_lock(&runners.lock);

	bool answered = io_request_delegate(errand, answer);

	pthread_mutex_unlock(&runners.lock);
	return answered;
}
