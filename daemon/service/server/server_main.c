/* The server's side of server.h. HTTP has threads of its own; this one pushes. */
#include <poll.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/channel.h"
#include "daemon/os/privileges.h"
#include "daemon/service/broker.h"
#include "daemon/service/collector/server_process.h"
#include "daemon/service/server/http.h"
#include "daemon/service/server/push.h"
#include "daemon/service/systemd.h"

/* systemd/unspool.sysusers creates it. */
#define SERVER_USER "unspool"

/* The body of the first message comes to be `site->config`. */
static bool setup_receive(struct http_server *site, struct bytes *config, int *listener)
{
	scoped_free struct bytes nothing = { 0 };
	scoped_fd status = -1;
	enum message_kind kind;
	int type;

	if (getsockopt(CHANNEL_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0 ||
	    channel_receive(CHANNEL_FD, &kind, config, &status, NO_DEADLINE) < 0 ||
	    config->count != sizeof(*site->config) ||
	    channel_receive(CHANNEL_FD, &kind, &nothing, &site->folder, NO_DEADLINE) < 0 ||
	    channel_receive(CHANNEL_FD, &kind, &nothing, listener, NO_DEADLINE) < 0)
		return false;
	site->config = (const struct server_config *)config->items;
	site->status = status_map(status);
	return true;
}

/*
 * The server needs no rights to the store, as the broker opens its files. It runs as the store's
 * owner if that is not root; otherwise as the package's user, or without the package as nobody.
 */
static int user_change(int folder)
{
	const struct passwd *account = getpwnam(SERVER_USER);
	uid_t user = account ? account->pw_uid : 0;
	gid_t group = account ? account->pw_gid : 0;
	struct stat store;

	if (!fstat(folder, &store) && store.st_uid) {
		user = store.st_uid;
		group = store.st_gid;
	}

	int error = privileges_drop(user ?: NOBODY, group ?: NOBODY);

	if (error)
		return error_set(
			error,
			"the server cannot give up its privileges: %m; allow CAP_SETUID and CAP_SETGID");
	return 0;
}

/* Nothing is pushed before the first byte: until then, the server that we replace may still run. */
static void push_loop(struct pusher *pusher)
{
	struct pollfd sources[] = { { .fd = CHANNEL_FD, .events = POLLIN },
				    { .fd = broker_fd(), .events = POLLIN } };
	char bytes[256];

	for (int pause = -1;;) {
		bool is_woken = poll(sources, ARRAY_SIZE(sources), pause) > 0;

		/* The broker has died, and only a new server is root and can start one. */
		if (is_woken && sources[1].revents)
			return;

		bool is_last = is_woken && read(CHANNEL_FD, bytes, sizeof(bytes)) <= 0;

		if (pusher)
			pause = pusher_run(pusher);
		if (is_last)
			return;
	}
}

int server_main(int argc, char **argv)
{
	/* Threads use these until the process is gone. */
	static struct http_server site;
	static struct bytes config;
	static struct pusher *pusher;
	int listener;

	(void)argc;
	prctl(PR_SET_NAME, "unspool-server");
	service_log_start();
	if (!setup_receive(&site, &config, &listener)) {
		log_message(0, "%s is for unspool's own use; `unspool --help` lists the commands",
			    argv[0]);
		return EXIT_OWN_FAILURE;
	}
	/* Only capture needs the unit's high priority, and any user can give these two work. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	if (site.folder >= 0 && log_failure(broker_start(site.folder)) < 0)
		_exit(EXIT_OWN_FAILURE);
	if (log_failure(user_change(site.folder)) < 0 ||
	    (*site.config->push.url &&
	     log_failure(pusher_open(&site.config->push, site.folder, site.status, &pusher)) < 0) ||
	    (site.config->http.listen.any.sa_family != AF_UNSPEC &&
	     log_failure(http_start(&site, listener)) < 0) ||
	    write(CHANNEL_FD, "", 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	site.status->broker = broker_pid();
	push_loop(site.folder < 0 ? NULL : pusher);
	_exit(0);
}
