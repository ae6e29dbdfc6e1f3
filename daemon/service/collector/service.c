#include "daemon/service/collector/service.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/log.h"
#include "daemon/os/io_helper.h"
#include "daemon/os/procfs.h"
#include "daemon/service/collector/listener.h"
#include "daemon/service/push_secrets.h"
#include "daemon/service/systemd.h"
#include "daemon/sources/bpf/source.h"
#include "daemon/store/retention.h"

#define HOUSEKEEPING_INTERVAL (2 * SECOND)
#define LAST_PUSH_GRACE (3 * SECOND)

/*
 * A writer may outlive the daemon to finish its file, and must not keep the next daemon from
 * starting.
 */
static void writer_descriptors_close(void *context)
{
	struct service *service = context;

	fd_drop(&service->store.lock);
	fd_drop(&service->listener);
	if (service->server.pid)
		fd_drop(&service->server.channel);
}

void service_init(struct service *service)
{
	int status_fd = memfd_create("unspool-status", MFD_CLOEXEC);

	*service = (struct service){ .status = status_map(status_fd),
				     .status_fd = status_fd,
				     .listener = -1,
				     .store = STORE_CLOSED };
	service->collector = (struct collector){ .store = &service->store,
						 .status = service->status,
						 .run = clock_now(CLOCK_BOOTTIME),
						 .after_fork = writer_descriptors_close,
						 .context = service };
	service->status->start_date = clock_now(CLOCK_REALTIME);
}

void service_deinit(struct service *service)
{
	collector_finish(&service->collector);
	server_stop(&service->server, LAST_PUSH_GRACE);
	fd_drop(&service->listener);
	store_close(&service->store);
	fd_drop(&service->status_fd);
	free(service->config);
}

static int sampling_open(const struct sampling_config *sampling, struct pipeline **pipeline)
{
	struct capture_options options = {
		.mode = sampling->wall ? CAPTURE_WALL : CAPTURE_EVENT,
		.scope = sampling->scope,
		.ids = { (pid_t *)sampling->pids, sampling->pid_count, 0 },
		.cgroup = *sampling->cgroup ? sampling->cgroup : NULL,
		.frequency = sampling->frequency,
		.max_stack = sampling->max_stack,
		.ring_size = sampling->ring_size,
		.kernel_frames = sampling->kernel_frames,
		.runtimes = sampling->runtimes,
		.limits_lag = true,
		.closes_idle_files = true,
		.expects_hidden_pages = true,
		.saves_interrupts = true,
	};
	struct pipeline_options recording = { .threads = sampling->threads, .preallocates = true };
	struct source *source;

	event_parse("cpu-clock", &options.event);

	int r = bpf_source_open(&options, &source);

	if (r < 0)
		return r;
	return pipeline_open(source, &recording, pipeline);
}

static void keep_draining(void *context)
{
	struct service *service = context;

	if (service->collector.pipeline)
		pipeline_drain(service->collector.pipeline);
	service->status->heartbeat = monotonic_now();
}

/*
 * The parts that a new config replaces. The running ones are not touched until all new ones exist.
 */
struct parts {
	struct store store;
	int listener;
	bool address_changes; /* `listener` is then the new socket, or -1 for none */
	struct pipeline *pipeline;
	struct server_process server;
};

static void parts_drop(struct parts *parts)
{
	server_stop(&parts->server, 0);
	pipeline_close(parts->pipeline);
	fd_drop(&parts->listener);
	store_close(&parts->store);
}

#define DIFFERS(old, new, part)                                                                    \
	(!(old) ||                                                                                 \
	 memcmp((const char *)&(old)->part, (const char *)&(new)->part, sizeof((new)->part)) != 0)

static int parts_prepare(struct service *service, const struct config *config, struct parts *parts)
{
	const struct config *old = service->config;
	const union address *address = &config->server.http.listen;
	int r = 0;

	parts->address_changes = DIFFERS(old, config, server.http.listen);
	if (!store_is_at(&service->store, config->store.dir))
		r = store_open(&parts->store, config->store.dir);
	if (r == 0 && DIFFERS(old, config, sampling))
		r = sampling_open(&config->sampling, &parts->pipeline);
	if (r < 0)
		return r;
	if (parts->address_changes && address->any.sa_family != AF_UNSPEC) {
		parts->listener = listener_open(address, service->listener);
		if (parts->listener < 0)
			return parts->listener;
	}

	bool has_new_store = parts->store.folder >= 0;
	struct server_descriptors fds = {
		.status = service->status_fd,
		.folder = has_new_store ? parts->store.folder : service->store.folder,
		.listener = parts->address_changes ? parts->listener : service->listener,
	};

	if (service->server.pid && !has_new_store && !DIFFERS(old, config, server))
		return 0;
	return server_start(&parts->server, &config->server, fds, keep_draining, service);
}

static void config_log(const struct service *service, const char *verb)
{
	const struct config *config = service->config;
	const char *scheme = *config->server.http.key ? "https" : "http";
	union address bound = { 0 };
	bool listens = !getsockname(service->listener, &bound.any, &(socklen_t){ sizeof(bound) });
	scoped_free char *address = address_format(&bound);
	scoped_free char *serving = string_format("; serving on %s://%s", scheme, address);
	scoped_free char *url = push_url_shown(&config->server.push);

	log_message(0, "%s: sampling at %" PRIu64 " Hz, with a profile every %g s in %s%s%s%s",
		    verb, config->sampling.frequency, (double)config->interval / SECOND,
		    config->store.dir, listens ? serving : "", *url ? "; pushing to " : "", url);
}

/*
 * Creates the journal, which the server needs, and applies the limits. No writer is using the
 * folder yet.
 */
static void new_store_prepare(const struct service *service)
{
	const struct store_config *config = &service->config->store;
	scoped(journal_deinit) struct journal journal = { 0 };

	journal_open(&journal, service->store.folder, service->collector.run, journal_now());
	status_note_retention(service->status, retention_apply(service->store.folder, &journal,
							       &config->limits, config->dir));
}

int service_configure(struct service *service, struct config *config)
{
	scoped(parts_drop) struct parts parts = { .store = STORE_CLOSED, .listener = -1 };
	struct collector *collector = &service->collector;
	int r = parts_prepare(service, config, &parts);

	if (r < 0) {
		free(config);
		return r;
	}

	scoped_free struct config *old = take_replacing(service->config, config);
	bool has_new_store = parts.store.folder >= 0;

	/* Each old part is swapped into `parts`, which frees it. */
	if (has_new_store)
		parts.store = take_replacing(service->store, parts.store);
	if (parts.address_changes)
		parts.listener = take_replacing(service->listener, parts.listener);
	if (parts.server.pid)
		parts.server = take_replacing(service->server, parts.server);
	server_stop(&parts.server, 0);
	store_close(&parts.store);
	fd_drop(&parts.listener);
	collector->config = config;

	if (has_new_store)
		new_store_prepare(service);
	else
		collector->limits_are_new |= DIFFERS(old, config, store);
	if (parts.pipeline)
		collector_use(collector, take(parts.pipeline));
	else if (old && old->interval != config->interval)
		collector_end_interval(collector);
	server_wake(&service->server);
	config_log(service, old ? "reloaded" : "started");
	return 0;
}

int service_check(struct service *service, const struct config *config)
{
	return server_start(&service->server, &config->server,
			    (struct server_descriptors){ service->status_fd, -1, -1 }, NULL, NULL);
}

/* Opens the store or starts the server again, whichever needs it. */
static int parts_renew(struct service *service)
{
	struct config *same = new_object(struct config);

	return log_failure(
		service_configure(service, memcpy(same, service->config, sizeof(*same))));
}

/*
 * Changes over to the folder that now has the store's path. A missing one is made only if
 * @may_create: right after `mv store old`, the user's next command may be about to supply it.
 */
static void store_follow(struct service *service, bool may_create)
{
	const char *dir = service->config->store.dir;

	if (store_is_at(&service->store, dir) || (!may_create && access(dir, F_OK) < 0))
		return;

	int r = store_prepare_replacement(&service->store, dir);

	/*
	 * Under ProtectSystem=strict, only the folder that had the path at the start is writable.
	 */
	if (r == -EROFS && getenv("NOTIFY_SOCKET") && !take_replacing(service->needs_restart, true))
		log_message(
			r,
			"the store was moved or deleted, and %s is now outside the unit's writable paths; stopping, for systemd to start the daemon again",
			dir);
	if (r == 0)
		log_message(0, "%s is another folder now; changing over to it", dir);
	service->store_is_unusable = r < 0 || parts_renew(service) < 0;
}

/* Replaces a server that has died, and notices a store that has moved between two writes. */
static void housekeeping_run(struct service *service)
{
	struct rusage children;

	systemd_notify("WATCHDOG=1");
	getrusage(RUSAGE_CHILDREN, &children);
	service->status->children_cpu =
		(children.ru_utime.tv_sec + children.ru_stime.tv_sec) * SECOND +
		(children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000;
	service->status->io_helper_pid = io_helper_pid();
	service->status->resident_bytes =
		process_resident_bytes(getpid()) + process_resident_bytes(io_helper_pid()) +
		process_resident_bytes((pid_t)service->status->broker_pid);
	if (!service->server.pid)
		parts_renew(service);
	if (!service->collector.store_writer.pid && !service->store_is_unusable &&
	    store_has_moved(&service->store))
		store_follow(service, false);
	service->next_housekeeping = monotonic_now() + HOUSEKEEPING_INTERVAL;
}

static void scrape_accept(struct service *service)
{
	struct scrape_request request;
	int client = server_take_scrape(&service->server, &request);

	if (client >= 0)
		collector_add_scrape(&service->collector, client, request);
	if (client != -EPIPE)
		return;
	server_stop(&service->server, 0);
	log_message(EPIPE, "the server has died; another is started, and sampling goes on");
}

bool service_run(struct service *service, int fd)
{
	if (service->collector.now >= service->next_housekeeping)
		housekeeping_run(service);

	uint64_t wait = collector_run(&service->collector);
	struct pollfd sources[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = service->server.pid ? service->server.channel : -1, .events = POLLIN },
		{ .fd = pipeline_fd(service->collector.pipeline), .events = POLLIN },
	};

	ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){ .tv_nsec = (long)wait }, NULL);
	if (sources[1].revents)
		scrape_accept(service);
	return sources[0].revents;
}

void service_reap(struct service *service)
{
	for (;;) {
		siginfo_t child = { 0 };
		int wait_status;

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid)
			return;
		if (child.si_pid == service->server.pid) {
			scrape_accept(service); /* this reads the end of the channel */
			continue;
		}
		waitpid(child.si_pid, &wait_status, 0);
		if (collector_child_ended(&service->collector, child.si_pid, wait_status)) {
			store_follow(service, wait_status != 0);
			server_wake(&service->server);
		}
	}
}
