#include "daemon/sources/bpf/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/os/capabilities.h"
#include "daemon/os/sysctl.h"
#include "daemon/sources/bpf/kernel_hazards.h"
#include "daemon/sources/bpf/kernel_types.h"
#include "daemon/sources/bpf/paging.h"
#include "daemon/sources/perf_event/periods.h"
#include "daemon/sources/probes/probe.h"
#include "daemon/sources/registers/snapshot.h"

#include "sampler.skel.h"

#define MAX_STACK_PATH "/proc/sys/kernel/perf_event_max_stack"

/*
 * By default, the ring holds the samples that arrive while its reader pauses for this long, if
 * their stacks are as large as clang's.
 */
#define RING_SECONDS 0.1
#define RING_BYTES_PER_SAMPLE (32 << 10)
#define MIN_DEFAULT_RING_SIZE (4 << 20)
#define MAX_DEFAULT_RING_SIZE (256 << 20)

/* Many threads may wake at once, and their waits are thinned when the ring is half full. */
#define MIN_WALL_RING_SIZE (16 << 20)

/* See bpf/slots.h. Only an interrupt can disturb the scheduler's hooks, but a probe is preempted.
 */
#define SPARE_SLOTS_FOR_WAITS 4
#define SPARE_SLOTS_FOR_PROBES 16

/* KMALLOC_MAX_SIZE with 4 KB pages. Linux 5.15 has no larger values in an array. */
#define OLD_MAX_VALUE_SIZE (4 << 20)

struct sampler {
	struct sampler_bpf *bpf;
	struct bpf_group group;
	struct sample_ring ring;
	int paging_error;
	int name_lock;
};

static int libbpf_log(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int libbpf_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static size_t ring_size_choose(const struct capture_options *options, int cpu_count)
{
	size_t wanted = options->ring_size, size = getpagesize();

	if (!wanted) {
		wanted = (size_t)((double)capture_rate(options) * cpu_count * RING_SECONDS *
				  RING_BYTES_PER_SAMPLE);
		wanted = MAX(wanted, MAX(MIN_DEFAULT_RING_SIZE, 4 * options->max_stack));
		wanted = MAX(wanted, options->mode == CAPTURE_WALL ? MIN_WALL_RING_SIZE : 0);
		wanted = MIN(wanted, MAX_DEFAULT_RING_SIZE);
	}
	while (size < wanted)
		size *= 2;
	return size;
}

static bool has_dispatcher(const struct capture_options *options)
{
	return options->runtimes || options->probe;
}

static uint32_t spare_slot_count(const struct capture_options *options)
{
	if (options->probe)
		return SPARE_SLOTS_FOR_PROBES;
	return capture_has_waits(options) ? SPARE_SLOTS_FOR_WAITS : 0;
}

static int configure(struct sampler_bpf *bpf, const struct capture_options *options,
		     struct paging paging)
{
	int cpu_count = libbpf_num_possible_cpus();
	size_t ring_size = ring_size_choose(options, cpu_count);
	uint32_t max_stack = (options->max_stack + 7) & ~7u;
	bool has_targets = options->scope == SCOPE_PROCESSES || options->scope == SCOPE_THREADS;
	struct vector_shape vectors = vector_shape_of(&options->registers);
	uint64_t max_kernel_frames = sysctl_number(MAX_STACK_PATH, MAX_KERNEL_FRAMES);

	bpf->rodata->bpf_config = (struct bpf_config){
		.period = capture_period(options),
		.frequency = options->frequency,
		.ticks_per_sample = ticks_per_sample(options),
		.trigger = event_trigger(&options->event),
		.sees_every_tick = !options->event.exclude_user && !options->event.exclude_kernel,
		.follows_waits = options->mode == CAPTURE_WALL,
		.weighs_hits = options->probe && options->probe->weight.name,
		.cpu_count = cpu_count,
		.spare_slots = spare_slot_count(options),
		.scope = options->scope,
		.pid_namespace = own_pid_namespace(),
		.page_shift = __builtin_ctz(getpagesize()),
		.max_stack = max_stack,
		.wake_shift = __builtin_ctzl(ring_size / 4),
		.kernel_frames = options->kernel_frames,
		.max_kernel_frames = MIN(max_kernel_frames, MAX_KERNEL_FRAMES),
		.interrupted_registers = options->reads_registers,
		.has_vector_tail_call = vectors.count || vectors.masks,
		.paging = paging,
	};
	bpf_program__set_autoload(bpf->progs.try_paging, paging.levels);
	/* A kernel without modules has neither that file nor the tracepoint. */
	bpf_program__set_autoload(bpf->progs.follow_module, access("/proc/modules", F_OK) == 0);
	bpf_program__set_autoattach(bpf->progs.try_paging, false);
	bpf_program__set_autoattach(bpf->progs.name_kernel_address, false);
	bpf_program__set_autoload(bpf->progs.take_sample, !options->probe);
	bpf_program__set_autoload(bpf->progs.dispatch_sample, has_dispatcher(options));
	bpf_map__set_autocreate(bpf->maps.current_sampler, has_dispatcher(options));
	bpf_map__set_autocreate(bpf->maps.targets, has_targets);
	bpf_map__set_autocreate(bpf->maps.target_cgroup, options->scope == SCOPE_CGROUP);
	bpf_map__set_autocreate(bpf->maps.borrowers, spare_slot_count(options));
	bpf_map__set_autocreate(bpf->maps.vector_tail_call,
				bpf->rodata->bpf_config.has_vector_tail_call);
	if (bpf_map__set_max_entries(bpf->maps.samples, ring_size) < 0 ||
	    bpf_map__set_value_size(bpf->maps.slots, SLOT_SIZE(max_stack)) < 0)
		return -errno;
	return 0;
}

static int load_error(int error)
{
	if (error == -EPERM)
		return error_set(error, "no permission to load BPF programs; %s",
				 sampling_refusal_cure());
	if (error == -ENOMEM || error == -E2BIG)
		return error_set(
			error,
			"the kernel refused memory for the sample buffers; lower --ring-size or --max-stack");
	return error_set(
		error,
		"cannot load the BPF programs: %m; unspool needs Linux 5.15 or later (5.17 on POWER) with CONFIG_BPF_EVENTS (UNSPOOL_DEBUG=1 shows the details)");
}

int sampler_max_stack_check(size_t max_stack)
{
	if (SLOT_SIZE(max_stack) <= OLD_MAX_VALUE_SIZE)
		return 0;

	scoped_fd map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t),
				       SLOT_SIZE(max_stack), 1, NULL);

	if (map != -E2BIG)
		return 0;
	return error_set(
		E2BIG,
		"this kernel limits the size of a sample; use a --max-stack of 3M or less, or Linux 6.1 or later");
}

int sampler_btf_check(void)
{
	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return error_set(
			errno, "this kernel offers no BTF at " KERNEL_BTF_PATH
			       "; use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount sysfs");
	return 0;
}

static int programs_load(struct sampler *sampler, const struct capture_options *options,
			 struct paging paging)
{
	scoped(kernel_types_deinit) struct kernel_types types;
	int r = kernel_types_init(&types);

	if (r < 0)
		return r;
	bpf_group_deinit(&sampler->group);
	sampler_bpf__destroy(sampler->bpf);
	sampler->bpf = sampler_bpf__open_opts(&types.open_options);
	if (!sampler->bpf)
		return -errno;
	r = configure(sampler->bpf, options, paging);
	if (r < 0)
		return r;
	sampler->group.config = sampler->bpf->rodata->bpf_config;
	r = bpf_group_load(&sampler->group, &types, sampler->bpf->skeleton);
	sampler->group.variables = &sampler->bpf->bss->variables;
	return r;
}

/* A wrong layout of the page tables would give wrong bytes, so it is kept only if a trial works. */
static int programs_load_with_paging(struct sampler *sampler, const struct capture_options *options)
{
	struct paging paging;
	int r = paging_learn(&paging);

	if (r < 0)
		return r;
	if (programs_load(sampler, options, paging) < 0)
		return -ENOEXEC;
	return paging_try(bpf_program__fd(sampler->bpf->progs.try_paging));
}

int sampler_open(const struct capture_options *options, struct sampler **result)
{
	int r = sampler_btf_check();

	if (r == 0)
		r = kernel_hazards_check();
	if (r == 0)
		r = sampler_max_stack_check(options->max_stack);
	if (r < 0)
		return r;
	libbpf_set_print(getenv("UNSPOOL_DEBUG") ? libbpf_log : NULL);

	int name_lock = memfd_create("unspool-lock", MFD_CLOEXEC);

	if (name_lock < 0)
		return error_set(errno, "cannot create a file in memory: %m; raise `ulimit -n`");

	struct sampler *sampler = new_object(struct sampler);

	sampler->name_lock = name_lock;
	sampler->paging_error = options->expects_hidden_pages || pages_may_be_hidden()
					? programs_load_with_paging(sampler, options)
					: -ENOTSUP;
	r = sampler->paging_error ? programs_load(sampler, options, (struct paging){ 0 }) : 0;

	if (r == 0)
		r = sampler_bpf__attach(sampler->bpf);
	if (r == 0 && options->runtimes && !options->probe)
		r = sampler_route(sampler, sampler->bpf->progs.take_sample);
	if (r == 0)
		r = sample_ring_map(&sampler->ring, sampler_ring_fd(sampler),
				    bpf_map__max_entries(sampler->bpf->maps.samples));
	if (r < 0) {
		sampler_close(sampler);
		return load_error(r);
	}
	if (sampler->paging_error && numa_balancing_is_on())
		log_warning(
			"NUMA balancing will truncate stacks, because %s, or set the sysctl kernel.numa_balancing to 0",
			paging_obstacle(sampler->paging_error));
	*result = sampler;
	return 0;
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler)
		return;
	sample_ring_unmap(&sampler->ring);
	bpf_group_deinit(&sampler->group);
	sampler_bpf__destroy(sampler->bpf);
	close(sampler->name_lock);
	free(sampler);
}

int sampler_paging_error(const struct sampler *sampler)
{
	return sampler->paging_error;
}

int sampler_program_fd(const struct sampler *sampler)
{
	const struct bpf_program *dispatcher = sampler->bpf->progs.dispatch_sample;

	return bpf_program__fd(bpf_program__autoload(dispatcher) ? dispatcher
								 : sampler->bpf->progs.take_sample);
}

int sampler_route(struct sampler *sampler, const struct bpf_program *program)
{
	return bpf_group_route(&sampler->group, sampler->bpf->maps.current_sampler, program);
}

struct bpf_group *sampler_group(struct sampler *sampler)
{
	return &sampler->group;
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.samples);
}

struct sample_ring *sampler_ring(struct sampler *sampler)
{
	return &sampler->ring;
}

int sampler_slots_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.slots);
}

int sampler_set_vector_tail_call(struct sampler *sampler, int program)
{
	uint32_t only = 0;

	return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.vector_tail_call), &only,
				   &program, BPF_ANY);
}

int sampler_follow_command(struct sampler *sampler, pid_t pid)
{
	struct task_state state = { .follow_after_exec = true };
	scoped_fd task = pidfd_open(pid, 0);

	if (task < 0 ||
	    bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.tasks), &task, &state, BPF_ANY) < 0)
		return error_set(errno, "cannot mark the command for sampling: %m; try again");
	return 0;
}

int sampler_add_target(struct sampler *sampler, pid_t id)
{
	int map = bpf_map__fd(sampler->bpf->maps.targets);
	uint32_t index = id / TARGETS_PER_WORD;
	uint64_t word = 0;

	bpf_map_lookup_elem(map, &index, &word);
	word |= UINT64_C(1) << id % TARGETS_PER_WORD;
	if (bpf_map_update_elem(map, &index, &word, BPF_ANY) < 0)
		return error_set(errno, "cannot mark task %d for sampling: %m; use --cgroup or -a",
				 id);
	return 0;
}

int sampler_set_cgroup(struct sampler *sampler, int cgroup_fd)
{
	uint32_t index = 0;
	struct stat status;

	/* A cgroup's id is the number of its inode. */
	if (fstat(cgroup_fd, &status) == 0)
		sampler->group.variables->cgroup_id = status.st_ino;
	if (bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.target_cgroup), &index, &cgroup_fd,
				BPF_ANY) < 0)
		return error_set(errno,
				 "cannot sample that cgroup: %m; check that it still exists");
	return 0;
}

void sampler_count(const struct sampler *sampler, struct capture_counts *counts)
{
	counts->samples = bpf_group_count(&sampler->group, COUNTER_SAMPLES);
	counts->ring_full = bpf_group_count(&sampler->group, COUNTER_RING_FULL);
	counts->skipped = bpf_group_count(&sampler->group, COUNTER_SKIPPED) +
			  bpf_group_count(&sampler->group, COUNTER_SKIPPED_TICKS) /
				  sampler->group.config.ticks_per_sample;
	counts->tasks_missed = bpf_group_count(&sampler->group, COUNTER_TASKS_MISSED);
}

void sampler_set_kernel_text(struct sampler *sampler, uint64_t start, uint64_t size)
{
	sampler->group.variables->kernel_text_start = start;
	sampler->group.variables->kernel_text_size = size;
}

void sampler_name_kernel_address(struct sampler *sampler, uint64_t address,
				 struct kernel_name *name)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &address,
					 .ctx_size_in = sizeof(address) };
	int program = bpf_program__fd(sampler->bpf->progs.name_kernel_address);

	/*
	 * All forked processes share the program's one buffer. This kind of lock is released if its
	 * holder is killed.
	 */
	*name = (struct kernel_name){ 0 };
	if (TEMP_FAILURE_RETRY(lockf(sampler->name_lock, F_LOCK, 0)) < 0)
		return;
	if (bpf_prog_test_run_opts(program, &run) == 0)
		*name = sampler->group.variables->kernel_name;
	if (lockf(sampler->name_lock, F_ULOCK, 0) < 0)
		log_warning("cannot unlock the kernel's names: %m; restart unspool");
}
