#include "daemon/service/collector/server_process.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/channel.h"

#define START_TIME_LIMIT (30 * SECOND)
#define MEANWHILE_MILLISECONDS 50

static bool is_readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) > 0;
}

int server_start(struct server *server, const struct server_config *config,
		 struct server_descriptors fds, void (*meanwhile)(void *context), void *context)
{
	uint64_t deadline = monotonic_now() + START_TIME_LIMIT;
	int error = channel_spawn(SERVER_COMMAND, false, &server->pid, &server->channel);
	char ready;

	if (error)
		return error_set(
			error, "cannot start the server: %m; raise the limits on tasks and files");
	if (channel_send(server->channel, MESSAGE_SERVICE, config, sizeof(*config), fds.status,
			 deadline) == 0 &&
	    channel_send(server->channel, MESSAGE_SERVICE, NULL, 0, fds.folder, deadline) == 0)
		channel_send(server->channel, MESSAGE_SERVICE, NULL, 0, fds.listener, deadline);
	while (!is_readable(server->channel, MEANWHILE_MILLISECONDS) &&
	       monotonic_now() < deadline) {
		if (meanwhile)
			meanwhile(context);
	}
	if (recv(server->channel, &ready, 1, MSG_DONTWAIT) == 1)
		return 0;

	/* One that gives up says why. */
	error = errno == EAGAIN && monotonic_now() >= deadline ? ETIMEDOUT : 0;
	server_stop(server, 0);
	return error ? error_set(error,
				 "the server did not start in time; check the machine's load")
		     : error_set(EINVAL,
				 "the server did not start; its own message above has the cure");
}

void server_wake(const struct server *server)
{
	if (server->pid)
		send(server->channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int server_take_scrape(const struct server *server, struct scrape_order *order)
{
	scoped_free struct bytes body = { 0 };
	scoped_fd client = -1;
	enum message_kind kind;

	if (channel_receive(server->channel, &kind, &body, &client, monotonic_now() + 5 * SECOND) <
	    0)
		return -EPIPE;
	if (recv(client, order, sizeof(*order), MSG_DONTWAIT) != sizeof(*order))
		return -EBADMSG;
	return take_fd(client);
}

void server_stop(struct server *server, uint64_t grace)
{
	if (!server->pid)
		return;
	/* With no events asked for, only its end of the channel closing ends the wait. */
	shutdown(server->channel, SHUT_WR);
	poll(&(struct pollfd){ .fd = server->channel }, 1, (int)(grace / MILLISECOND));
	kill(server->pid, SIGKILL);
	waitpid(take_replacing(server->pid, 0), NULL, 0);
	fd_drop(&server->channel);
}
