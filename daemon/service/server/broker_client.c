#include "daemon/service/server/broker_client.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/base/error.h"
#include "daemon/os/channel.h"
#include "unwind/cursor.h"

static struct {
	pthread_mutex_t sending, checking;
	pid_t pid;
	int channel;
} broker = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, 0, -1 };

int broker_start(int folder)
{
	int r = channel_spawn(BROKER_COMMAND, true, &broker.pid, &broker.channel);

	if (r == 0)
		r = channel_send_fd(broker.channel, folder, NO_DEADLINE);
	if (r < 0)
		return error_set(r,
				 "cannot start a child: %m; raise the limits on tasks and files");
	return 0;
}

pid_t broker_pid(void)
{
	return broker.pid;
}

int broker_fd(void)
{
	return broker.channel;
}

/* Returns 0 or a negative errno. @answer_text and @fd may be NULL if none is expected. */
static int broker_ask(struct broker_request request, const char *name, struct span text,
		      char **answer_text, int *fd)
{
	scoped_free struct bytes message = { 0 };
	int ends[2], result;

	if (!memccpy(request.name, name, '\0', sizeof(request.name)))
		return -ENAMETOOLONG;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;

	scoped_fd own = ends[0];

	bytes_append(&message, &request, sizeof(request));
	bytes_append(&message, text.data, text.size);
	pthread_mutex_lock(&broker.sending);
	channel_send(broker.channel, MESSAGE_SERVICE, message.items, message.count, ends[1],
		     NO_DEADLINE);
	pthread_mutex_unlock(&broker.sending);
	close(ends[1]);
	if (channel_receive(own, NULL, &message, fd, NO_DEADLINE) < 0)
		return -EPIPE;
	memcpy(&result, message.items, sizeof(result));
	if (answer_text && message.count > sizeof(result))
		*answer_text = allocated(strdup((char *)message.items + sizeof(result)));
	return result;
}

static int broker_open(int folder, const char *name)
{
	int fd = -1;
	int r = broker_ask((struct broker_request){ .operation = BROKER_OPEN }, name,
			   (struct span){ 0 }, NULL, &fd);

	(void)folder;
	if (r < 0)
		return r;
	/* The kernel drops a descriptor for which the receiver has no room. */
	return fd < 0 ? -EMFILE : fd;
}

const struct store_reader broker_reader = { -1, broker_open };

int broker_save(const char *name, const char *text)
{
	return broker_ask((struct broker_request){ .operation = BROKER_SAVE }, name,
			  (struct span){ (const uint8_t *)text, .size = strlen(text) }, NULL, NULL);
}

int broker_save_summary(const char *name, int file)
{
	struct stat status = { 0 };

	if (file >= 0 && fstat(file, &status) < 0)
		return -errno;

	scoped_free uint8_t *content = new_array(uint8_t, status.st_size);

	if (file >= 0 && pread(file, content, status.st_size, 0) != status.st_size)
		return -EIO;
	return broker_ask((struct broker_request){ .operation = BROKER_SAVE_SUMMARY }, name,
			  (struct span){ content, .size = status.st_size }, NULL, NULL);
}

int broker_check(struct peer peer, char **refusal)
{
	/* Anyone can cause a check, and each takes a process, so only one runs at a time. */
	pthread_mutex_lock(&broker.checking);

	int r = broker_ask((struct broker_request){ .operation = BROKER_CHECK, .peer = peer }, "",
			   (struct span){ 0 }, refusal, NULL);

	pthread_mutex_unlock(&broker.checking);
	return r;
}
