#include "tests/support/gdb_remote.h"

#include <err.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "daemon/base/memory.h"

#define RETRY_MICROSECONDS 2000

void gdb_connect(struct gdb_remote *remote, const char *path, pid_t server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	*remote = (struct gdb_remote){ .fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	if (remote->fd < 0)
		err(2, "socket");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	while (connect(remote->fd, (struct sockaddr *)&address, sizeof(address))) {
		if (waitpid(server, NULL, WNOHANG))
			errx(2, "the emulator did not start");
		usleep(RETRY_MICROSECONDS);
	}
}

/* A packet is "$TEXT#" and two digits of checksum. */
static void reply_read(struct gdb_remote *remote)
{
	char bytes[sizeof(remote->reply)];
	size_t size = 0;

	while (size < 3 || bytes[size - 3] != '#') {
		ssize_t got = read(remote->fd, bytes + size, sizeof(bytes) - size);

		if (got <= 0)
			errx(2, "the emulator hung up");
		size += got;
	}
	bytes[size - 3] = '\0';
	snprintf(remote->reply, sizeof(remote->reply), "%s", bytes + strspn(bytes, "+$"));
}

const char *gdb_ask(struct gdb_remote *remote, const char *format, ...)
{
	char command[64], packet[80];
	uint8_t checksum = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	for (const char *at = command; *at; at++)
		checksum += *at;

	/* The last reply's acknowledgement travels with this command, which saves a round trip. */
	int size = snprintf(packet, sizeof(packet), "%s$%s#%02x", remote->owes_ack ? "+" : "",
			    command, checksum);

	if (send(remote->fd, packet, size, MSG_NOSIGNAL) != size)
		err(2, "cannot write to the emulator");
	reply_read(remote);
	remote->owes_ack = true;
	return remote->reply;
}

static unsigned int digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

uint64_t gdb_number(const char *reply, size_t offset, size_t size)
{
	uint64_t value = 0;

	for (size_t i = offset + size; i-- > offset;)
		value = value << 8 | digit_value(reply[2 * i]) << 4 | digit_value(reply[2 * i + 1]);
	return value;
}
