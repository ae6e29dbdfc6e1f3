/*
 * The broker runs as root, and serves the requests of server/broker_client.h. The server starts it
 * before giving up its privileges, and each of the two ends when the other does.
 *
 * The broker does not trust the server. It accepts only the names of the store's own files, and
 * only in the folder that it was given at the start.
 */
#include <signal.h>
#include <sys/prctl.h>

#include "daemon/base/log.h"
#include "daemon/os/channel.h"
#include "daemon/service/broker/permission.h"
#include "daemon/service/protocol.h"
#include "daemon/store/store_files.h"

#define CHECK_TIME_LIMIT_SECONDS 10

static void answer_send(int socket, int result, const char *text, int fd)
{
	scoped_free struct bytes answer = { 0 };

	bytes_append(&answer, &result, sizeof(result));
	bytes_append(&answer, text, strlen(text));
	channel_send(socket, MESSAGE_ANSWER, answer.items, answer.count, fd, NO_DEADLINE);
}

/* A check has its own process, because it changes user and may wait for a directory server. */
static void check_start(int folder, struct peer peer, int socket)
{
	pid_t child = fork();

	if (child < 0)
		answer_send(socket, -errno, "", -1);
	if (child)
		return;
	close(CHANNEL_FD);
	alarm(CHECK_TIME_LIMIT_SECONDS);

	scoped_free char *refusal = permission_check(folder, peer);

	answer_send(socket, 0, refusal ?: "", -1);
	_exit(0);
}

static void request_serve(int folder, const struct broker_request *request, size_t text_size,
			  int socket)
{
	scoped_fd file = -1;

	switch (request->operation) {
	case BROKER_OPEN:
		file = store_file_open(folder, request->name);
		answer_send(socket, file < 0 ? file : 0, "", file);
		break;
	case BROKER_SAVE:
		answer_send(socket, store_push_file_save(folder, request->name, request->text), "",
			    -1);
		break;
	case BROKER_SAVE_SUMMARY:
		answer_send(socket,
			    store_summary_save(folder, request->name, request->text, text_size), "",
			    -1);
		break;
	case BROKER_CHECK:
		check_start(folder, request->peer, socket);
		break;
	}
}

int broker_main(int argc, char **argv)
{
	scoped_free struct bytes message = { 0 };
	scoped_fd folder = -1;

	(void)argc;
	prctl(PR_SET_NAME, "unspool-broker");
	signal(SIGCHLD, SIG_IGN);
	if (channel_receive(CHANNEL_FD, NULL, &message, &folder, NO_DEADLINE) < 0) {
		log_message(0, "%s is for unspool's own use; `unspool --help` lists the commands",
			    argv[0]);
		return EXIT_OWN_FAILURE;
	}
	for (;;) {
		scoped_fd socket = -1;

		if (channel_receive(CHANNEL_FD, NULL, &message, &socket, NO_DEADLINE) < 0)
			return 0;

		/* channel_receive() has put a NUL after the text. */
		const struct broker_request *request = (const void *)message.items;

		if (message.count < sizeof(*request) ||
		    !memchr(request->name, '\0', sizeof(request->name)))
			return EXIT_OWN_FAILURE;
		request_serve(folder, request, message.count - sizeof(*request), socket);
	}
}
