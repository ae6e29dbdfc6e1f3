#include "daemon/sources/spe/capture.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/os/cgroup.h"
#include "daemon/os/procfs.h"
#include "daemon/sources/perf_event/cpu_events.h"
#include "daemon/sources/perf_event/sideband.h"
#include "daemon/sources/spe/aux_ring.h"
#include "daemon/sources/targets.h"

#define SWEEP_INTERVAL (SECOND / 2)

struct spe_cpu {
	struct spe_stream stream;
	struct spe_capture *capture;
	struct sideband tasks; /* open even without SPE, since any CPU can change a process */
	struct sideband event; /* the SPE event's own ring: switches, and reports on `aux` */
	struct aux_ring aux;
	ino_t incarnation; /* see cpu_incarnation() */
	bool has_restarted;
};

/* Returns the present time. */
static uint64_t clock_follow(struct spe_capture *capture)
{
	live_clock_update(&capture->clock);
	capture->timeline.clock = capture->clock.conversion;
	capture->timeline.time_limit = capture->clock.time + SECOND;
	return capture->clock.time;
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

static int aux_map(struct spe_cpu *cpu, uint64_t wanted)
{
	struct perf_event_mmap_page *page = cpu->event.ring;
	size_t size = 2 * (size_t)getpagesize(); /* the driver's minimum */

	while (size < wanted)
		size *= 2;
	page->aux_offset = page->data_offset + page->data_size;
	page->aux_size = size;

	/* The kernel overwrites unread data in a buffer that is mapped read-only. */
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
	int r = sideband_open_event(&cpu->event, pmu->attribute, capture->cgroup, number,
				    capture->spe.source.fd);

	if (r < 0)
		return r;
	r = aux_map(cpu, capture->options->ring_size ?: SPE_DEFAULT_RING_SIZE);
	/* A CPU that has been open before keeps its stream. */
	if (r < 0 || cpu->stream.fill)
		return r;
	cpu->stream = (struct spe_stream){ .decoder = { &capture->faults, number },
					   .fill = stream_fill,
					   .default_tid = -1 };
	spe_timeline_add_stream(&capture->timeline, &cpu->stream);
	return 0;
}

/* Returns NULL for a CPU without SPE. A PMU lists its offline CPUs too. */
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

	int r = sideband_open(&cpu->tasks, number, capture->spe.source.fd);

	if (r == 0 && pmu)
		r = event_open(cpu, pmu, number);
	if (r < 0)
		cpu_close(cpu);
	/* The CPU may be coming online just now. This makes the next sweep try it again. */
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

static bool is_target(struct spe_source *spe, pid_t pid, pid_t tid)
{
	const struct spe_capture *capture = (struct spe_capture *)spe;
	const struct capture_options *options = capture->options;

	if (options->scope == SCOPE_THREADS) {
		array_for_each(id, &options->ids) {
			if (*id == tid)
				return true;
		}
		return false;
	}
	/* Until its exec, the command's process is still a copy of unspool. */
	return (options->scope != SCOPE_COMMAND || capture->command_runs) &&
	       live_processes_is_watched(&capture->processes, pid);
}

static void thread_describe(struct thread *thread, pid_t tid)
{
	scoped_free char *path = string_format("/proc/%d/comm", tid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	long pid = procfs_status_number(tid, "Tgid");
	char name[COMM_SIZE];
	ssize_t size = fd < 0 ? 0 : read(fd, name, sizeof(name));

	thread_rename(thread, name, size > 0 ? size - 1 : 0); /* without the newline */
	if (pid > 0)
		thread->pid = (pid_t)pid;
}

/* Names are read at the start, as a thread may have ended before its first record is seen. */
static void thread_names_read(struct spe_capture *capture)
{
	scoped_free struct pid_list pids = { 0 }, tids = { 0 };

	procfs_list("/proc", &pids);
	array_for_each(pid, &pids) {
		scoped_free char *folder = string_format("/proc/%d/task", *pid);

		if (live_processes_is_watched(&capture->processes, *pid))
			procfs_list(folder, &tids);
	}
	array_for_each(tid, &tids)
		thread_table_describe(&capture->spe.threads, *tid);
}

static void record_queue(struct spe_cpu *cpu, const struct perf_event_header *header,
			 struct cursor body, struct record_trailer trailer)
{
	trailer.cpu = (int)(cpu - cpu->capture->cpus);
	task_queue_add(&cpu->capture->queue, header, body, trailer, ++cpu->capture->queued_records);
}

static void task_record_take(void *context, const struct perf_event_header *header,
			     struct cursor body, uint64_t time)
{
	struct spe_cpu *cpu = context;
	uint64_t unused_offset;

	perf_losses_add(&cpu->capture->faults.losses, header, body, &unused_offset);
	if (is_task_record(header))
		record_queue(cpu, header, body, (struct record_trailer){ time, -1, -1, -1 });
}

static void event_record_take(void *context, const struct perf_event_header *header,
			      struct cursor body, uint64_t time)
{
	struct spe_cpu *cpu = context;
	struct record_trailer trailer = record_trailer_take(&body, PERF_SAMPLE_TID);

	trailer.time = time;
	aux_ring_note(&cpu->aux, header, body, &cpu->capture->faults.losses);
	if (is_task_record(header))
		record_queue(cpu, header, body, trailer);
}

/* Where a ring may have lost records, this queues a record of its own making to say so. */
static void cpu_read(struct spe_cpu *cpu)
{
	static const pid_t no_task[] = { -1, -1 };

	if (cpu->tasks.ring && sideband_visit(&cpu->tasks, task_record_take, cpu)) {
		uint64_t until = event_clock_now();

		record_queue(cpu, &(struct perf_event_header){ .type = PERF_RECORD_LOST },
			     (struct cursor){ .data = (uint8_t *)&until, .size = sizeof(until) },
			     (struct record_trailer){ .time = cpu->tasks.last_time });
	}
	if (!cpu->aux.data)
		return;
	aux_ring_update(&cpu->aux);
	/* After a loss of switches, the running task is unknown until the next switch. */
	if (sideband_visit(&cpu->event, event_record_take, cpu))
		record_queue(cpu, &(struct perf_event_header){ .type = PERF_RECORD_ITRACE_START },
			     (struct cursor){ .data = (const uint8_t *)no_task,
					      .size = sizeof(no_task) },
			     (struct record_trailer){ .time = cpu->event.last_time });
}

/* Records of tasks may be missing up to the time @until. */
static void loss_apply(struct spe_capture *capture, uint64_t until)
{
	process_table_apply(
		&capture->processes.table,
		&(struct process_event){ .kind = PROCESS_EVENTS_LOST, .lost_until = until });
	capture->command_runs = true; /* its exec may be among the lost records */
}

static void record_apply(void *context, const struct task_record *record)
{
	struct spe_capture *capture = context;
	struct spe_timeline *timeline = &capture->timeline;
	struct cursor body = task_record_body(record);
	struct process_event event;

	if (record->header.type == PERF_RECORD_LOST) {
		spe_timeline_advance(timeline, record->trailer.time, record->position);
		loss_apply(capture, cursor_uint(&body, 8));
		return;
	}
	spe_timeline_apply(timeline, record);
	if (task_record_event(record, &event)) {
		/* A process outside our pid namespace has no pid. */
		if (event.pid > 0)
			process_table_apply(&capture->processes.table, &event);
		free(event.path);
	}
	if (record->header.type == PERF_RECORD_COMM && capture->options->scope == SCOPE_COMMAND)
		capture->command_runs |=
			(pid_t)cursor_uint(&body, 4) == capture->options->ids.items[0];
}

/* Disables each event, or enables it, or does both in turn to make it hand over its data. */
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

/* The events of a CPU that goes offline stay dead, even after the CPU has come back. */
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
		capture->has_late_cpus |= r == 0 && capture->has_started;
		capture->has_failed_cpus |= r < 0 && r != -ENODEV;
	}
	if (!any_online)
		return;
	/*
	 * Processes have run on those CPUs without any records. Their mappings are read again
	 * before sampling starts there.
	 */
	loss_apply(capture, event_clock_now());
	live_processes_recover(&capture->processes);
}

static int capture_drain(struct source *source, struct sample_consumer *consumer)
{
	struct spe_capture *capture = (struct spe_capture *)source;
	struct live_processes *processes = &capture->processes;
	bool enabled = capture->has_started && !capture->has_stopped;
	struct epoll_event ready[64];

	/* This only clears the descriptor's readiness. Every ring is read below in any case. */
	epoll_wait(capture->spe.source.fd, ready, ARRAY_SIZE(ready), 0);
	capture->spe.consumer = consumer;

	/* The last drain always sweeps, so that no CPU that came online goes unnoticed. */
	bool sweeps =
		capture->has_stopped || event_clock_now() - capture->last_sweep >= SWEEP_INTERVAL;

	/* CPUs are checked before the rings are read, so that a dead event is read to its end. */
	for (int i = 0; sweeps && i < capture->cpu_count; i++)
		capture->cpus[i].has_restarted = cpu_incarnation(i) != capture->cpus[i].incarnation;

	/*
	 * The clock is read before the rings, so they hold everything that happened before `now`.
	 * Later records wait for the next drain.
	 */
	uint64_t now = clock_follow(capture);

	events_control(capture, enabled, enabled);
	for (int i = 0; i < capture->cpu_count; i++)
		cpu_read(&capture->cpus[i]);
	task_queue_flush(&capture->queue, now, record_apply, capture);
	spe_timeline_advance(&capture->timeline, now, UINT64_MAX);
	cpus_reopen(capture);
	/* The kernel disables an event whose buffer is full, and now there is room again. */
	events_control(capture, false, enabled);

	live_processes_recover(processes);
	if (sweeps) {
		live_processes_sweep(processes, now);
		capture->last_sweep = now;
	}
	return 0;
}

static void capture_start(struct source *source)
{
	struct spe_capture *capture = (struct spe_capture *)source;

	capture->has_started = true;
	events_control(capture, false, true);
}

static void capture_stop(struct source *source)
{
	struct spe_capture *capture = (struct spe_capture *)source;

	capture->has_stopped = true;
	events_control(capture, true, false);
}

/* A record is untimed only if it is damaged, and is then placed within its own drain. */
static bool capture_revise_label(const struct source *source, const struct sample_task *task,
				 struct sample_label *label)
{
	(void)source;
	(void)task;
	return spe_label_revise(label, false);
}

static void capture_close(struct source *source)
{
	struct spe_capture *capture = (struct spe_capture *)source;

	for (int i = 0; i < capture->cpu_count; i++) {
		cpu_close(&capture->cpus[i]);
		spe_scanner_deinit(&capture->cpus[i].stream.decoder.scanner);
	}
	free(capture->cpus);
	task_queue_deinit(&capture->queue);
	spe_timeline_deinit(&capture->timeline);
	spe_source_deinit(&capture->spe);
	live_processes_deinit(&capture->processes);
	fd_drop(&source->fd);
	fd_drop(&capture->cgroup);
	free(capture);
}

static const struct source_ops capture_ops = {
	.start = capture_start,
	.stop = capture_stop,
	.drain = capture_drain,
	.close = capture_close,
	.revise_label = capture_revise_label,
};

static struct spe_capture *capture_new(const struct capture_options *options,
				       const struct spe_pmus *pmus)
{
	struct spe_capture *capture = new_object(struct spe_capture);
	struct spe_source *spe = &capture->spe;

	capture->options = options;
	capture->pmus = pmus;
	capture->cgroup = -1;
	live_processes_init(&capture->processes);

	spe_source_init(spe, &capture_ops);
	spe->source.period = pmus->list.items[0].attribute.sample_period;
	spe->source.processes = &capture->processes;
	spe->processes = &capture->processes.table;
	spe->threads.describe = thread_describe;
	if (options->scope != SCOPE_ALL && options->scope != SCOPE_CGROUP)
		spe->is_target = is_target;

	spe_timeline_init(&capture->timeline, spe);
	/* Context packets hold the tids of the initial pid namespace. */
	capture->timeline.use_context = !own_pid_namespace();
	return capture;
}

static int capture_prepare(struct spe_capture *capture)
{
	const struct capture_options *options = capture->options;
	int cpu_count = libbpf_num_possible_cpus();

	capture->spe.source.fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->spe.source.fd < 0)
		return error_set(errno, "cannot wait for samples: %m; raise `ulimit -n`");
	if (cpu_count < 0)
		return error_set(cpu_count, "cannot count the CPUs: %m; mount sysfs on /sys");
	capture->cpus = new_array(struct spe_cpu, cpu_count);
	capture->cpu_count = cpu_count;
	if (options->cgroup) {
		capture->cgroup = cgroup_open(options->cgroup);
		if (capture->cgroup < 0)
			return capture->cgroup;
	}
	capture->last_sweep = clock_follow(capture);

	int r = cpus_open(capture);

	if (r < 0)
		return r;
	r = targets_watch(options, &capture->processes, NULL, NULL);
	if (r < 0)
		return r;
	if (options->scope != SCOPE_COMMAND)
		thread_names_read(capture);
	return 0;
}

int spe_capture_open(const struct capture_options *options, const struct spe_pmus *pmus,
		     struct spe_capture **result)
{
	struct spe_capture *capture = capture_new(options, pmus);
	int r = capture_prepare(capture);

	if (r < 0) {
		capture_close(&capture->spe.source);
		return r;
	}
	*result = capture;
	return 0;
}
