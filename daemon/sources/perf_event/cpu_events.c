#include "daemon/sources/perf_event/cpu_events.h"

#include <bpf/libbpf.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/os/capabilities.h"
#include "daemon/os/sysctl.h"
#include "daemon/sources/perf_event/periods.h"

#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define CPU_ONLINE_PREFIX "online@/devices/system/cpu/cpu"

struct cpu {
	int triggers[TIMERS_PER_CPU]; /* only a clock has more than one */
	int trigger_count;	      /* 0 while the CPU is offline */
	struct sideband sideband;
	ino_t incarnation; /* when the triggers were opened */
};

struct cpu_events {
	struct perf_event_attr attribute;
	enum trigger trigger;
	int program, epoll; /* borrowed */
	bool enabled;
	int hotplug; /* a socket that receives the kernel's uevents */
	uint64_t hotplug_checked;
	int cpu_count;
	struct cpu cpus[];
};

static int rate_check(const struct capture_options *options)
{
	uint64_t limit = sysctl_number(RATE_LIMIT_PATH, UINT64_MAX), rate = options->frequency;

	if (!rate && event_is_clock(&options->event))
		rate = SECOND / options->period;
	if (rate > limit)
		return error_set(
			EINVAL,
			"%" PRIu64 " Hz is above the kernel's limit of %" PRIu64
			" Hz; sample less often, or raise the sysctl kernel.perf_event_max_sample_rate",
			rate, limit);
	return 0;
}

static int open_error(int error, const struct event_choice *event)
{
	switch (-error) {
	case EACCES:
	case EPERM:
		return error_set(error, "no permission to open perf events; %s",
				 sampling_refusal_cure());
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
	case EINVAL:
		return error_set(
			error,
			"this CPU cannot sample the event %s (virtual machines often have no hardware counters); use -e cpu-clock",
			event->name);
	case ENOSYS:
		return error_set(
			error,
			"this kernel has no perf events; use one built with CONFIG_PERF_EVENTS");
	default:
		return error_set(
			error,
			"cannot open the event %s: %m; stop other profilers, or raise `ulimit -n`",
			event->name);
	}
}

/*
 * drivers/base/topology.c makes this folder anew each time that the CPU comes online. Reading one
 * of the CPU's events would tell the same, but that interrupts the CPU and spins until it answers.
 */
ino_t cpu_incarnation(int cpu)
{
	scoped_free char *path = string_format("/sys/devices/system/cpu/cpu%d/topology", cpu);
	struct stat status;

	return stat(path, &status) < 0 ? 0 : status.st_ino;
}

/*
 * A timer first fires after a whole period, which would leave the start of a run unsampled. So the
 * timers run from now until cpu_attach() pauses them, and go on later from where they were.
 */
static int triggers_open(struct cpu_events *events, int number)
{
	struct cpu *cpu = &events->cpus[number];
	struct perf_event_attr attribute = events->attribute;
	bool is_clock = events->trigger == TRIGGER_CLOCK;
	uint64_t periods[TIMERS_PER_CPU] = { attribute.sample_period };

	if (is_clock)
		timer_periods_choose(attribute.sample_period, periods);
	else if (events->trigger == TRIGGER_HIT)
		periods[0] = 1;
	else if (!attribute.freq)
		periods[0] = counter_period_choose(attribute.sample_period);
	attribute.disabled = !is_clock;
	cpu->incarnation = cpu_incarnation(number);
	for (int i = 0; i < (is_clock ? TIMERS_PER_CPU : 1); i++) {
		attribute.sample_period = periods[i];

		int fd = (int)syscall(SYS_perf_event_open, &attribute, -1, number, -1,
				      PERF_FLAG_FD_CLOEXEC);

		if (fd < 0)
			return -errno;
		cpu->triggers[cpu->trigger_count++] = fd;
	}
	return 0;
}

static int hotplug_socket_open(void)
{
	struct sockaddr_nl kernel_events = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	scoped_fd fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			      NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (struct sockaddr *)&kernel_events, sizeof(kernel_events)) < 0)
		return -1;
	return take_fd(fd);
}

int cpu_events_open(const struct capture_options *options, struct cpu_events **result)
{
	int cpu_count = libbpf_num_possible_cpus(), r = rate_check(options);

	if (r < 0)
		return r;
	if (cpu_count < 0)
		return error_set(cpu_count, "cannot count the CPUs: %m; mount sysfs on /sys");

	struct cpu_events *events =
		allocated(calloc(1, sizeof(*events) + cpu_count * sizeof(struct cpu)));
	struct perf_event_attr *attribute = &events->attribute;
	bool any_open = false;

	events->trigger = event_trigger(&options->event);
	sideband_attribute_init(attribute);
	attribute->type = options->event.type;
	attribute->config = options->event.config;
	attribute->exclude_user = options->event.exclude_user;
	attribute->exclude_kernel = options->event.exclude_kernel;
	/*
	 * The kernel limits the interrupts between two of the scheduler's ticks, and an idle CPU
	 * has no such ticks. It would throttle the timer there, and the next task would get no
	 * samples.
	 */
	attribute->exclude_idle = events->trigger == TRIGGER_CLOCK;
	attribute->freq = !capture_period(options) && events->trigger == TRIGGER_OVERFLOW;
	attribute->sample_period = attribute->freq
					   ? options->frequency
					   : capture_period(options) / ticks_per_sample(options);

	events->hotplug = hotplug_socket_open();
	for (; events->cpu_count < cpu_count && (r == 0 || r == -ENODEV); events->cpu_count++) {
		r = triggers_open(events, events->cpu_count); /* ENODEV: offline */
		any_open |= r == 0;
	}
	if (!any_open || (r < 0 && r != -ENODEV)) {
		cpu_events_close(events);
		return open_error(r, &options->event);
	}
	*result = events;
	return 0;
}

static void cpu_close(struct cpu *cpu)
{
	while (cpu->trigger_count)
		close(cpu->triggers[--cpu->trigger_count]);
	sideband_close(&cpu->sideband);
}

void cpu_events_close(struct cpu_events *events)
{
	if (!events)
		return;
	for (int i = 0; i < events->cpu_count; i++)
		cpu_close(&events->cpus[i]);
	fd_drop(&events->hotplug);
	free(events);
}

static void cpu_enable(const struct cpu *cpu, bool enabled)
{
	for (int i = 0; i < cpu->trigger_count; i++)
		ioctl(cpu->triggers[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

static int cpu_attach(struct cpu_events *events, int number)
{
	struct cpu *cpu = &events->cpus[number];
	int r = sideband_open(&cpu->sideband, number, events->epoll);

	if (r < 0)
		return r;
	cpu_enable(cpu, false);
	/* The only records that a trigger writes are those of throttling. */
	for (int i = 0; i < cpu->trigger_count; i++) {
		if (ioctl(cpu->triggers[i], PERF_EVENT_IOC_SET_BPF, events->program) < 0 ||
		    ioctl(cpu->triggers[i], PERF_EVENT_IOC_SET_OUTPUT, cpu->sideband.fd) < 0)
			return -errno;
	}
	return 0;
}

int cpu_events_attach(struct cpu_events *events, int program, int epoll)
{
	events->program = program;
	events->epoll = epoll;
	events->hotplug_checked = event_clock_now();
	epoll_ctl(epoll, EPOLL_CTL_ADD, events->hotplug,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET,
					 .data.u32 = CPU_EVENTS_HOTPLUG });
	for (int i = 0; i < events->cpu_count; i++) {
		int r = events->cpus[i].trigger_count ? cpu_attach(events, i) : 0;

		if (r < 0)
			return error_set(
				r,
				"cannot watch CPU %d: %m; raise `ulimit -l` and `ulimit -n`, or run with CAP_IPC_LOCK",
				i);
	}
	return 0;
}

void cpu_events_enable(struct cpu_events *events, bool enabled)
{
	events->enabled = enabled;
	for (int i = 0; i < events->cpu_count; i++)
		cpu_enable(&events->cpus[i], enabled);
}

bool cpu_events_have_reports(const struct cpu_events *events)
{
	for (int i = 0; i < events->cpu_count; i++) {
		if (sideband_has_records(&events->cpus[i].sideband))
			return true;
	}
	return false;
}

void cpu_events_read(struct cpu_events *events, struct event_queue *queue,
		     struct capture_counts *counts)
{
	for (int i = 0; i < events->cpu_count; i++) {
		if (events->cpus[i].sideband.ring)
			sideband_read(&events->cpus[i].sideband, queue, counts);
	}
	event_queue_sort(queue);
}

static void cpu_reopen(struct cpu_events *events, int number)
{
	cpu_close(&events->cpus[number]);

	int r = triggers_open(events, number);

	if (r == 0)
		r = cpu_attach(events, number);
	if (r == 0 && events->enabled)
		cpu_enable(&events->cpus[number], true);
	if (r < 0)
		cpu_close(&events->cpus[number]);
	if (r < 0 && r != -ENODEV)
		log_message(r, "warning: CPU %d came online, but cannot be sampled: %m", number);
}

/* To suspend, the kernel takes all CPUs but the first offline, and sends no uevent. */
static bool last_cpu_has_restarted(struct cpu_events *events)
{
	for (int i = events->cpu_count - 1; i > 0; i--) {
		if (events->cpus[i].sideband.ring)
			return cpu_incarnation(i) != events->cpus[i].incarnation;
	}
	return false;
}

static void cpus_reopen(struct cpu_events *events, int first, int last, uint64_t since,
			struct event_queue *queue, struct capture_counts *counts)
{
	cpu_events_read(events, queue, counts);
	for (int i = first; i <= last; i++)
		cpu_reopen(events, i);
	/* Processes may have run on those CPUs without their events being reported. */
	event_queue_add_loss(queue, since);
}

void cpu_events_follow_hotplug(struct cpu_events *events, struct event_queue *queue,
			       struct capture_counts *counts)
{
	uint64_t since = take_replacing(events->hotplug_checked, event_clock_now()), number;
	char message[128];
	ssize_t size;

	while ((size = recv(events->hotplug, message, sizeof(message) - 1, 0)) > 0) {
		message[size] = '\0';

		const char *cpu = text_after(message, CPU_ONLINE_PREFIX);

		if (cpu && parse_number(cpu, 0, events->cpu_count - 1, &number))
			cpus_reopen(events, (int)number, (int)number, since, queue, counts);
	}

	/* A flood of devices makes the socket drop uevents. */
	if ((size < 0 && errno == ENOBUFS) || last_cpu_has_restarted(events))
		cpus_reopen(events, 0, events->cpu_count - 1, since, queue, counts);
}
