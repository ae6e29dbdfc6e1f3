#include "daemon/sources/bpf/preemptors.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#define THREAD_STACK_SIZE (256 << 10)

struct preemptor {
	struct perf_buffer *wakeup; /* NULL if there is no thread */
	pthread_t thread;
	int stop; /* borrowed */
};

struct preemptors {
	int stop;
	int count;
	struct preemptor each[];
};

static void *preemptor_run(void *argument)
{
	const struct preemptor *self = argument;
	struct pollfd sources[] = {
		{ .fd = perf_buffer__buffer_fd(self->wakeup, 0), .events = POLLIN },
		{ .fd = self->stop, .events = POLLIN },
	};

	pthread_setname_np(pthread_self(), "unspool-preempt");
	/*
	 * Any other result would repeat at once, and at this priority the loop would take the CPU.
	 */
	while (poll(sources, 2, -1) == 1 && sources[0].revents == POLLIN)
		perf_buffer__consume(self->wakeup);
	return NULL;
}

static enum bpf_perf_event_ret record_ignore(void *context __attribute__((unused)),
					     int cpu __attribute__((unused)),
					     struct perf_event_header *event
					     __attribute__((unused)))
{
	return LIBBPF_PERF_EVENT_CONT;
}

static struct perf_buffer *wakeup_open(int wakeups, int cpu)
{
	struct perf_buffer_raw_opts options = {
		.sz = sizeof(options), .cpu_cnt = 1, .cpus = &cpu, .map_keys = &cpu
	};
	struct perf_event_attr attribute = {
		.size = sizeof(attribute),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
		.wakeup_events = 1,
	};

	return perf_buffer__new_raw(wakeups, 1, &attribute, record_ignore, NULL, &options);
}

static int thread_start(struct preemptor *preemptor, int cpu)
{
	struct sched_param highest = { .sched_priority = sched_get_priority_max(SCHED_FIFO) };
	size_t set_size = CPU_ALLOC_SIZE(cpu + 1);
	scoped_free cpu_set_t *cpus = allocated(calloc(1, set_size));
	pthread_attr_t attributes;

	CPU_SET_S(cpu, set_size, cpus);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_attr_setaffinity_np(&attributes, set_size, cpus);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
	pthread_attr_setschedparam(&attributes, &highest);

	int error = pthread_create(&preemptor->thread, &attributes, preemptor_run, preemptor);

	pthread_attr_destroy(&attributes);
	return -error;
}

static int preemptor_start(struct preemptor *preemptor, int wakeups, int cpu)
{
	preemptor->wakeup = wakeup_open(wakeups, cpu);

	int r = preemptor->wakeup ? thread_start(preemptor, cpu) : -errno;

	if (r < 0)
		perf_buffer__free(take(preemptor->wakeup));
	/* The CPU is offline, or outside this process's cpuset: its samples get no values. */
	return r == -ENODEV || r == -EINVAL ? 0 : r;
}

int preemptors_start(int wakeups, struct preemptors **result)
{
	int count = libbpf_num_possible_cpus();
	struct preemptors *all = allocated(calloc(1, sizeof(*all) + count * sizeof(all->each[0])));

	all->stop = eventfd(0, EFD_CLOEXEC);

	int r = all->stop < 0 ? -errno : 0;

	for (; !r && all->count < count; all->count++) {
		all->each[all->count].stop = all->stop;
		r = preemptor_start(&all->each[all->count], wakeups, all->count);
	}
	if (r < 0) {
		preemptors_stop(all);
		return error_set(
			r,
			"on this kernel, vector registers take a real-time thread on each CPU, and one cannot start: %m; run with CAP_SYS_NICE in a cgroup that may use real time, or leave them out of --regs");
	}
	*result = all;
	return 0;
}

void preemptors_stop(struct preemptors *all)
{
	if (!all)
		return;
	eventfd_write(all->stop, 1);
	for (int i = 0; i < all->count; i++) {
		if (all->each[i].wakeup)
			pthread_join(all->each[i].thread, NULL);
		perf_buffer__free(all->each[i].wakeup);
	}
	fd_drop(&all->stop);
	free(all);
}
