#include "daemon/sources/spe/capture.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/cgroup.h"
#include "daemon/sources/perf_event/cpu_events.h"
#include "daemon/sources/perf_event/sideband.h"
#include "daemon/sources/spe/aux_ring.h"
#include "daemon/sources/targets.h"

#define SWEEP_INTERVAL (SECOND / 2)
#define CLOCK_TRIES 3
/* PROC_PID_INIT_INO in Linux's proc_ns.h */
#define FIRST_PID_NAMESPACE 0xeffffffc

struct spe_cpu {
	struct spe_stream stream;
	struct spe_capture *capture;
	struct sideband tasks; /* every CPU has these, since any can change a process */
	struct sideband event; /* switches, and reports on the AUX area */
	struct aux_ring aux;
	ino_t incarnation; /* see cpu_incarnation() */
	bool has_restarted;
};

/* The counter whose values SPE's timestamps are, while PMSCR_EL1.PCT is 0. */
static uint64_t counter_read(void)
{
#ifdef __aarch64__
	uint64_t counter;

	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(counter) : : "memory");
	return counter;
#else
	return monotonic_now();
#endif
}

/*
 * Returns the time. The kernel's own conversion leads to perf's clock, not to that of our events,
 * so we draw a line between this reading of both and the last. All new records lie between them.
 */
static uint64_t clock_follow(struct spe_capture *capture)
{
	uint64_t counter = 0, time = 0, best = UINT64_MAX;

	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before = counter_read(), now = event_clock_now();
		uint64_t spread = counter_read() - before;

		if (spread < best) {
			best = spread;
			counter = before + spread / 2;
			time = now;
		}
	}
	if (capture->last_time && counter > capture->last_counter && time > capture->last_time) {
		struct spe_clock *clock = &capture->timeline.clock;
		unsigned __int128 elapsed = time - capture->last_time;

		*clock = (struct spe_clock){ 0, (elapsed << SPE_CLOCK_SHIFT) /
							(counter - capture->last_counter) };
		clock->zero = time - spe_clock_time(clock, counter);
	}
	capture->last_counter = counter;
	capture->last_time = time;
	capture->timeline.time_limit = time + SECOND;
	return time;
}

static bool stream_fill(struct spe_stream *stream)
{
	struct aux_ring *aux = &((struct spe_cpu *)stream)->aux;

	return aux->data && aux_ring_fill(aux, &stream->decoder);
}

static int open_error(int error, int cpu)
{
	const char *cure = "raise `ulimit -n` and `ulimit -l`, or lower --ring-size";

	if (error == EACCES || error == EPERM)
		cure = "run as root (with sudo), or with CAP_SYS_ADMIN";
	else if (error == EBUSY)
		cure = "only one program can use it at a time, so stop the other";
	else if (error == EOPNOTSUPP)
		cure = "this CPU lacks one of the filters, so leave them out";
	return error_set(error, "cannot open SPE on CPU %d: %m; %s", cpu, cure);
}

static int wake_on(const struct spe_capture *capture, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(capture->epoll, EPOLL_CTL_ADD, fd, &readable) < 0 ? -errno : 0;
}

static int aux_map(struct spe_cpu *cpu, uint64_t wanted)
{
	struct perf_event_mmap_page *page = cpu->event.ring;
	size_t size = 2 * (size_t)getpagesize(); /* the driver's least */

	while (size < wanted)
		size *= 2;
	page->aux_offset = page->data_offset + page->data_size;
	page->aux_size = size;

	/* Mapped read-only, it would be overwritten whether or not we had read it. */
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->event.fd,
			  (off_t)page->aux_offset);

	if (data == MAP_FAILED)
		return -errno;
	cpu->aux = (struct aux_ring){ .page = page, .data = data, .size = size };
	return 0;
}

static int event_open(struct spe_cpu *cpu, const struct spe_pmu *pmu, int number)
{
	struct spe_capture *capture = cpu->capture;
	struct perf_event_attr attribute = pmu->attribute;
	int fd = (int)syscall(SYS_perf_event_open, &attribute, capture->cgroup, number, -1,
			      PERF_FLAG_FD_CLOEXEC |
				      (capture->cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP));
	int r = fd < 0 ? -errno : sideband_map(&cpu->event, fd);

	r = r ?: aux_map(cpu, capture->options->ring_size ?: SPE_DEFAULT_RING_SIZE);
	r = r ?: wake_on(capture, fd);
	if (r < 0 || cpu->stream.fill)
		return r;
	cpu->stream = (struct spe_stream){ .decoder = { &capture->faults, number },
					   .fill = stream_fill,
					   .default_tid = -1 };
	spe_timeline_add_stream(&capture->timeline, &cpu->stream);
	return 0;
}

/* NULL for a CPU without SPE. A PMU lists its offline CPUs too. */
static const struct spe_pmu *pmu_find(const struct spe_pmus *pmus, int wanted)
{
	array_for_each(pmu, &pmus->list) {
		array_for_each(number, &pmu->cpus) {
			if (*number == wanted)
				return pmu;
		}
	}
	return NULL;
}

static void cpu_close(struct spe_cpu *cpu)
{
	if (cpu->aux.data)
		munmap(cpu->aux.data, cpu->aux.size);
	free(cpu->aux.breaks.items);
	cpu->aux = (struct aux_ring){ 0 };
	sideband_close(&cpu->event);
	sideband_close(&cpu->tasks);
}

/* Returns a negative errno, without a message: -ENODEV if the CPU is offline. */
static int cpu_open(struct spe_capture *capture, int number)
{
	struct spe_cpu *cpu = &capture->cpus[number];
	const struct spe_pmu *pmu = pmu_find(capture->pmus, number);

	cpu->capture = capture;
	cpu->incarnation = cpu_incarnation(number);

	int r = sideband_open(&cpu->tasks, number) ?: wake_on(capture, cpu->tasks.fd);

	if (r == 0 && pmu)
		r = event_open(cpu, pmu, number);
	if (r < 0)
		cpu_close(cpu);
	/* It may be on its way up, and is then tried again. */
	if (r == -ENODEV)
		cpu->incarnation = 0;
	return r;
}

static int cpus_open(struct spe_capture *capture)
{
	for (int i = 0; i < capture->cpu_count; i++) {
		int r = cpu_open(capture, i);

		if (r < 0 && r != -ENODEV)
			return open_error(-r, i);
	}
	if (!capture->timeline.streams.count)
		return error_set(ENODEV, "every CPU that has SPE is offline; start one with chcpu");
	return 0;
}

static bool is_target(void *context, pid_t pid, pid_t tid)
{
	const struct spe_capture *capture = context;
	const struct capture_options *options = capture->options;

	if (options->scope == SCOPE_THREADS) {
		array_for_each(id, &options->ids) {
			if (*id == tid)
				return true;
		}
		return false;
	}
	/* Until its exec, the command is still a copy of us. */
	return (options->scope != SCOPE_COMMAND || capture->command_runs) &&
	       live_processes_is_watched(&capture->timeline.live, pid);
}

/* Now, since a thread may have ended by the time that we see its first record. */
static void names_read(struct spe_timeline *timeline)
{
	scoped_free struct pid_list pids = { 0 }, tids = { 0 };

	procfs_list("/proc", &pids);
	array_for_each(pid, &pids) {
		scoped_free char *folder = string_format("/proc/%d/task", *pid);

		if (live_processes_is_watched(&timeline->live, *pid))
			procfs_list(folder, &tids);
	}
	array_for_each(tid, &tids)
		spe_threads_find(&timeline->threads, *tid);
}

int spe_capture_open(struct spe_capture *capture, const struct capture_options *options,
		     const struct spe_pmus *pmus)
{
	struct spe_timeline *timeline = &capture->timeline;
	int cpu_count = libbpf_num_possible_cpus();
	struct stat namespace;

	spe_timeline_init(timeline, NULL);
	timeline->use_context =
		!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino == FIRST_PID_NAMESPACE;
	if (options->scope != SCOPE_ALL && options->scope != SCOPE_CGROUP)
		timeline->is_target = is_target;
	timeline->context = capture;
	capture->options = options;
	capture->pmus = pmus;
	capture->cgroup = -1;
	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll < 0)
		return error_set(errno, "cannot wait for samples: %m; raise `ulimit -n`");
	if (cpu_count < 0)
		return error_set(cpu_count, "cannot count the CPUs: %m; mount sysfs on /sys");
	capture->cpus = new_array(struct spe_cpu, cpu_count);
	capture->cpu_count = cpu_count;
	if (options->cgroup && (capture->cgroup = cgroup_open(options->cgroup)) < 0)
		return capture->cgroup;
	capture->last_sweep = clock_follow(capture);

	int r = cpus_open(capture);

	r = r ?: targets_watch(options, &timeline->live, NULL, NULL);
	if (r == 0 && options->scope != SCOPE_COMMAND)
		names_read(timeline);
	return r;
}

void spe_capture_close(struct spe_capture *capture)
{
	if (!capture->options)
		return;
	for (struct spe_cpu *cpu = capture->cpus; cpu && cpu < capture->cpus + capture->cpu_count;
	     cpu++) {
		cpu_close(cpu);
		spe_scanner_deinit(&cpu->stream.decoder.scanner);
	}
	free(capture->cpus);
	task_queue_deinit(&capture->queue);
	spe_timeline_deinit(&capture->timeline);
	fd_drop(&capture->epoll);
	fd_drop(&capture->cgroup);
}

static void record_queue(struct spe_cpu *cpu, const struct perf_event_header *header,
			 struct cursor body, struct record_trailer trailer)
{
	trailer.cpu = (int)(cpu - cpu->capture->cpus);
	task_queue_add(&cpu->capture->queue, header, body, trailer, ++cpu->capture->arrivals);
}

static void task_record_take(void *context, const struct perf_event_header *header,
			     struct cursor body, uint64_t time)
{
	struct spe_cpu *cpu = context;

	loss_record_count(header, body, &cpu->capture->faults);
	if (is_task_record(header))
		record_queue(cpu, header, body, (struct record_trailer){ time, -1, -1, -1 });
}

static void event_record_take(void *context, const struct perf_event_header *header,
			      struct cursor body, uint64_t time)
{
	struct spe_cpu *cpu = context;
	struct record_trailer trailer = record_trailer_take(&body, PERF_SAMPLE_TID);

	trailer.time = time;
	aux_ring_note(&cpu->aux, header, body, &cpu->capture->faults);
	if (is_task_record(header))
		record_queue(cpu, header, body, trailer);
}

static void cpu_read(struct spe_cpu *cpu)
{
	static const pid_t nobody[] = { -1, -1 };

	if (cpu->tasks.ring && sideband_visit(&cpu->tasks, task_record_take, cpu)) {
		uint64_t until = event_clock_now();

		record_queue(cpu, &(struct perf_event_header){ .type = PERF_RECORD_LOST },
			     (struct cursor){ .data = (uint8_t *)&until, .size = sizeof(until) },
			     (struct record_trailer){ .time = cpu->tasks.last_time });
	}
	if (!cpu->aux.data)
		return;
	aux_ring_update(&cpu->aux);
	/* With switches lost, nobody is known to run until the next. */
	if (sideband_visit(&cpu->event, event_record_take, cpu))
		record_queue(
			cpu, &(struct perf_event_header){ .type = PERF_RECORD_ITRACE_START },
			(struct cursor){ .data = (const uint8_t *)nobody, .size = sizeof(nobody) },
			(struct record_trailer){ .time = cpu->event.last_time });
}

/* Records of tasks may be missing up to the time @until. */
static void loss_apply(struct spe_capture *capture, uint64_t until)
{
	process_table_apply(
		capture->timeline.processes,
		&(struct process_event){ .kind = PROCESS_EVENTS_LOST, .lost_until = until });
	capture->command_runs = true; /* its exec may be among them */
}

static void record_apply(void *context, const struct task_record *record)
{
	struct spe_capture *capture = context;
	struct spe_timeline *timeline = &capture->timeline;
	struct cursor body = { .data = record->body, .size = record->size };

	if (record->header.type == PERF_RECORD_LOST) {
		spe_timeline_advance(timeline, record->trailer.time, record->position);
		loss_apply(capture, cursor_uint(&body, 8));
		return;
	}
	spe_timeline_apply(timeline, record);
	if (record->header.type == PERF_RECORD_COMM && capture->options->scope == SCOPE_COMMAND)
		capture->command_runs |=
			(pid_t)cursor_uint(&body, 4) == capture->options->ids.items[0];
}

static void events_control(const struct spe_capture *capture, bool disable, bool enable)
{
	array_for_each(stream, &capture->timeline.streams) {
		const struct sideband *event = &((struct spe_cpu *)*stream)->event;

		if (event->ring && disable)
			ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (event->ring && enable)
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

/* The events of a CPU that goes offline are dead for good, even once it is back. */
static void cpus_reopen(struct spe_capture *capture)
{
	bool any_online = false;

	for (int i = 0; i < capture->cpu_count; i++) {
		struct spe_cpu *cpu = &capture->cpus[i];

		if (!take_replacing(cpu->has_restarted, false))
			continue;
		cpu_close(cpu);
		if (cpu->stream.fill) {
			spe_decoder_break(&cpu->stream.decoder);
			cpu->stream.record_waits = false;
			cpu->stream.running = -1;
		}

		int r = cpu_open(capture, i);

		any_online |= r != -ENODEV;
		capture->late_cpus |= r == 0 && capture->started;
		capture->failed_cpus |= r < 0 && r != -ENODEV;
	}
	if (!any_online)
		return;
	/* Processes have run there unobserved. They are read again before sampling starts there. */
	loss_apply(capture, event_clock_now());
	live_processes_recover(&capture->timeline.live);
}

void spe_capture_drain(void *context)
{
	struct spe_capture *capture = context;
	struct live_processes *processes = &capture->timeline.live;
	struct epoll_event ready[64];

	/* Only to lower the descriptor's flag: we read every source anyway. */
	epoll_wait(capture->epoll, ready, ARRAY_SIZE(ready), 0);

	/* Also after the stop, so that no CPU that came late goes unnoticed. */
	bool sweeps = capture->stopped || event_clock_now() - capture->last_sweep >= SWEEP_INTERVAL;

	/* This comes first, so that the last records of a dead event are read before it is closed.
	 */
	for (int i = 0; sweeps && i < capture->cpu_count; i++)
		capture->cpus[i].has_restarted = cpu_incarnation(i) != capture->cpus[i].incarnation;

	/* In this order, all that happened before `now` is in our hands. What is later waits. */
	uint64_t now = clock_follow(capture);

	events_control(capture, capture->enabled, capture->enabled);
	for (int i = 0; i < capture->cpu_count; i++)
		cpu_read(&capture->cpus[i]);
	task_queue_flush(&capture->queue, now, record_apply, capture);
	spe_timeline_advance(&capture->timeline, now, UINT64_MAX);
	cpus_reopen(capture);
	/* The kernel disables an event whose buffer is full. Now there is room. */
	events_control(capture, false, capture->enabled);

	live_processes_recover(processes);
	if (sweeps) {
		live_processes_sweep(processes, now);
		capture->last_sweep = now;
	}
}

void spe_capture_start(void *context)
{
	struct spe_capture *capture = context;

	capture->started = monotonic_now();
	capture->start_date = clock_now(CLOCK_REALTIME);
	capture->enabled = true;
	events_control(capture, false, true);
}

void spe_capture_stop(void *context)
{
	struct spe_capture *capture = context;

	capture->enabled = false;
	events_control(capture, true, false);
	capture->stopped = monotonic_now();
	spe_capture_drain(capture);
}

size_t spe_capture_count_running(void *context)
{
	struct spe_capture *capture = context;

	return targets_count_running(&capture->timeline.live, spe_capture_drain, capture);
}
