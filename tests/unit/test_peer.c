/* Finding the owner of a connection's other end, above all where it only seems to be root. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/base/memory.h"
#include "daemon/service/address.h"
#include "daemon/service/server/peer.h"
#include "tests/support/unit.h"

#define CLIENT_USER 61001

static bool has_own_network, lacks_sock_diag;

/* Replaces the C library's socket(), to imitate a kernel without sock_diag. */
int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && lacks_sock_diag) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return (int)syscall(SYS_socket, domain, type, protocol);
}

struct connection {
	int client, server;
};

static int listener_open(union address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM, 0);

	assert_int_equal(bind(fd, &address->any, sizeof(*address)), 0);
	assert_int_equal(listen(fd, 1), 0);
	assert_int_equal(getsockname(fd, &address->any, &(socklen_t){ sizeof(*address) }), 0);
	return fd;
}

static struct connection connection_open(const char *listen_on, const char *connect_to)
{
	union address bound = { 0 }, target = { 0 };

	if (!has_own_network) {
		print_message("a network namespace needs root\n");
		skip();
	}
	assert_true(address_parse(listen_on, &bound) && address_parse(connect_to, &target));

	scoped_fd listener = listener_open(&bound);
	int client = socket(target.any.sa_family, SOCK_STREAM, 0);

	/* The port has the same place in both families. */
	target.v4.sin_port = bound.v4.sin_port;
	assert_int_equal(fchown(client, CLIENT_USER, -1), 0);
	assert_int_equal(connect(client, &target.any, sizeof(target)), 0);
	return (struct connection){ client, accept(listener, NULL, NULL) };
}

/* This check and the next are made both with sock_diag and without it. */
static void assert_owner_found(struct connection connection)
{
	struct stat client;

	assert_int_equal(fstat(connection.client, &client), 0);
	for (int i = 0; i < 2; i++) {
		struct peer peer = { 0 };

		lacks_sock_diag = i;
		assert_true(peer_find(connection.server, &peer));
		assert_int_equal(peer.user, CLIENT_USER);
		assert_int_equal(peer.inode, client.st_ino);
	}
}

static void assert_no_owner(struct connection connection)
{
	for (int i = 0; i < 2; i++) {
		lacks_sock_diag = i;
		assert_false(peer_find(connection.server, &(struct peer){ 0 }));
	}
}

static void the_owner_is_found_in_every_pair_of_families(UNUSED_STATE)
{
	assert_owner_found(connection_open("127.0.0.1:0", "127.0.0.1:0"));
	assert_owner_found(connection_open("[::1]:0", "[::1]:0"));
	assert_owner_found(connection_open("127.0.0.1:0", "[::ffff:127.0.0.1]:0"));
	assert_owner_found(connection_open("[::]:0", "127.0.0.2:0"));
	assert_owner_found(connection_open("[::]:0", "[::ffff:127.0.0.1]:0"));
}

static void a_closed_socket_has_no_owner(UNUSED_STATE)
{
	struct connection connection = connection_open("127.0.0.1:0", "127.0.0.1:0");

	assert_int_equal(shutdown(connection.client, SHUT_WR), 0);
	assert_owner_found(connection);
	close(connection.client);
	assert_no_owner(connection);
	/* This takes the client's end on to TIME_WAIT. */
	assert_int_equal(shutdown(connection.server, SHUT_WR), 0);
	assert_no_owner(connection);
}

/*
 * A socket in repair mode closes without a packet. The server is then left as with a remote client:
 * connected, but with no socket at the other end on this machine.
 */
static void a_remote_client_is_not_the_listener_on_its_port(UNUSED_STATE)
{
	struct connection connection = connection_open("127.0.0.1:0", "127.0.0.1:0");
	union address client = { 0 };

	assert_int_equal(
		getsockname(connection.client, &client.any, &(socklen_t){ sizeof(client) }), 0);
	assert_int_equal(
		setsockopt(connection.client, IPPROTO_TCP, TCP_REPAIR, &(int){ 1 }, sizeof(int)),
		0);
	close(connection.client);
	assert_no_owner(connection);

	scoped_fd roots = listener_open(&client);

	assert_no_owner(connection);
}

static bool own_network_enter(void)
{
	if (unshare(CLONE_NEWNET) < 0)
		return false;

	scoped_fd fd = socket(AF_INET, SOCK_DGRAM, 0);

	return !ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_owner_is_found_in_every_pair_of_families),
		cmocka_unit_test(a_closed_socket_has_no_owner),
		cmocka_unit_test(a_remote_client_is_not_the_listener_on_its_port),
	};

	has_own_network = own_network_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
