#include "daemon/service/collector/server_process.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/os/channel.h"

#define START_TIME_LIMIT (30 * SECOND)
#define RECEIVE_TIME_LIMIT (5 * SECOND)
#define POLL_MILLISECONDS 50

static bool is_readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) > 0;
}

int server_start(struct server_process *server, const struct server_config *config,
		 struct server_descriptors fds, void (*while_waiting)(void *context), void *context)
{
	uint64_t deadline = monotonic_now() + START_TIME_LIMIT;
	scoped_free struct bytes failure = { 0 };
	int r = channel_spawn(SERVER_COMMAND, false, &server->pid, &server->channel);

	if (r < 0)
		return error_set(
			r, "cannot start the server: %m; raise the limits on tasks and files");
	r = channel_send(server->channel, MESSAGE_SERVICE, config, sizeof(*config), fds.status,
			 deadline);
	if (r == 0)
		r = channel_send_fd(server->channel, fds.folder, deadline);
	if (r == 0)
		r = channel_send_fd(server->channel, fds.listener, deadline);
	while (r == 0 && !is_readable(server->channel, POLL_MILLISECONDS) &&
	       monotonic_now() < deadline) {
		if (while_waiting)
			while_waiting(context);
	}
	if (r == 0)
		r = channel_receive(server->channel, NULL, &failure, NULL, deadline);
	if (r == 0 && !failure.count)
		return 0;
	server_stop(server, 0);
	if (r == 0)
		return error_set(EINVAL, "%s", (const char *)failure.items);
	if (r == -ETIMEDOUT)
		return error_set(r, "the server did not start in time; check the machine's load");
	return error_set(
		r,
		"the server ended as it started; look for its message above, or in the kernel's log");
}

void server_wake(const struct server_process *server)
{
	if (server->pid)
		send(server->channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int server_take_scrape(const struct server_process *server, struct scrape_request *request)
{
	scoped_fd client = -1;

	if (channel_receive_fd(server->channel, &client, monotonic_now() + RECEIVE_TIME_LIMIT) < 0)
		return -EPIPE;
	if (recv(client, request, sizeof(*request), MSG_DONTWAIT) != sizeof(*request))
		return -EBADMSG;
	return take_fd(client);
}

void server_stop(struct server_process *server, uint64_t grace)
{
	if (!server->pid)
		return;
	shutdown(server->channel, SHUT_WR);
	/* No events are requested, so poll() returns early only when the server has exited. */
	poll(&(struct pollfd){ .fd = server->channel }, 1, (int)(grace / MILLISECOND));
	kill(server->pid, SIGKILL);
	waitpid(take_replacing(server->pid, 0), NULL, 0);
	fd_drop(&server->channel);
}
