#include "daemon/sources/bpf/waits.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "daemon/base/log.h"
#include "daemon/process/event.h"
#include "daemon/sources/perf_event/probe_events.h"

#include "waits.skel.h"

#define RESUMPTION_TRACEPOINT "sched_exit_tp"
/* This many waits may be picked each second, or this many for each sample of busy CPUs. */
#define MIN_BUDGET 2000
#define WAITS_PER_CPU_SAMPLE 4
#define STEERING_INTERVAL (100 * MILLISECOND)
#define MAX_PERIOD MINUTE
#define READ_SIZE (64 << 10)

struct waits {
	struct waits_bpf *bpf;
	struct bpf_group *group;
	struct wait_control *control;
	const char *hook;

	uint64_t least_period;
	double budget;
	double excess; /* the waits that were picked beyond the budget, and are not yet made up for
			*/
	uint64_t picked, steered_at;
};

static int programs_load(struct waits *waits, bool has_hooks)
{
	scoped(kernel_types_deinit) struct kernel_types types;
	int r = kernel_types_init(&types);

	if (r < 0)
		return r;

	struct waits_bpf *bpf = waits->bpf = waits_bpf__open_opts(&types.open_options);

	if (!bpf)
		return -errno;

	bool has_tracepoint = kernel_has_tracepoint(RESUMPTION_TRACEPOINT);
	struct bpf_program *taker = has_tracepoint ? bpf->progs.take_wait_at_tracepoint
						   : bpf->progs.take_wait_at_kprobe;
	struct bpf_program *hooks[] = {
		bpf->progs.follow_switch,
		has_tracepoint ? bpf->progs.follow_resumption_at_tracepoint
			       : bpf->progs.follow_resumption_at_kprobe,
		taker,
		bpf->progs.follow_waking,
		bpf->progs.take_waker,
	};

	bpf->rodata->bpf_config = waits->group->config;
	bpf_object_load_none(bpf->obj);
	bpf_program__set_autoload(bpf->progs.sweep_task, true);
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		bpf_program__set_autoload(hooks[i], has_hooks);
	bpf_program__set_autoattach(bpf->progs.take_waker, false);
	r = bpf_group_load(waits->group, &types, bpf->skeleton);
	if (r == 0 && has_hooks)
		r = bpf_group_route(waits->group, bpf->maps.current_wait_taker, taker);
	if (r == 0 && has_hooks)
		r = bpf_group_route(waits->group, bpf->maps.current_waker_taker,
				    bpf->progs.take_waker);
	waits->hook = has_tracepoint ? "the tracepoint " RESUMPTION_TRACEPOINT : NULL;
	return r < 0 ? r : waits_bpf__attach(bpf);
}

/* gcc usually makes a clone of this function, under another name. */
static int kprobe_attach(struct waits *waits)
{
	int event = kprobe_event_open("finish_task_switch.isra.0");

	if (event < 0)
		event = kprobe_event_open("finish_task_switch");
	if (event < 0)
		return error_set(
			event,
			"this kernel has no hook for the end of a wait: %m; --wall needs Linux 6.15 or later, or CONFIG_KPROBE_EVENTS without a lockdown");

	struct bpf_link *link = bpf_program__attach_perf_event(
		waits->bpf->progs.follow_resumption_at_kprobe, event);

	if (!link) {
		int r = error_set(errno,
				  "cannot attach to the scheduler: %m; run `unspool doctor`");

		close(event);
		return r;
	}
	waits->bpf->links.follow_resumption_at_kprobe = link;
	waits->hook = "a kprobe on finish_task_switch";
	return 0;
}

int waits_open(struct sampler *sampler, const struct capture_options *options,
	       struct waits **result)
{
	struct waits *waits = new_object(struct waits);
	struct bpf_group *group = sampler_group(sampler);
	bool has_hooks = options->mode == CAPTURE_WALL;
	uint64_t cpu_samples = capture_rate(options) * sysconf(_SC_NPROCESSORS_ONLN);

	waits->group = group;
	waits->control = &group->variables->waits;
	waits->least_period = MIN(capture_period(options), MAX_PERIOD);
	waits->control->period = waits->control->longest_period = waits->least_period;
	waits->budget = (double)MAX(MIN_BUDGET, WAITS_PER_CPU_SAMPLE * cpu_samples);

	int r = programs_load(waits, has_hooks);

	if (r < 0)
		r = error_set(
			r,
			"cannot load the BPF programs for waiting threads: %m; run `unspool doctor` (UNSPOOL_DEBUG=1 shows the details)");
	else if (has_hooks && !waits->hook)
		r = kprobe_attach(waits);
	if (r < 0) {
		waits_close(waits);
		return r;
	}
	*result = waits;
	return 0;
}

void waits_close(struct waits *waits)
{
	if (!waits)
		return;
	waits_bpf__destroy(waits->bpf);
	free(waits);
}

const char *waits_hook(const struct waits *waits)
{
	return waits->hook;
}

/* The first sweep misses a thread that leaves its CPU just as it gets its storage. */
void waits_begin(struct waits *waits)
{
	waits->control->began = waits->steered_at = event_clock_now();
	for (int i = 0; i < 2; i++)
		free(waits_sweep(waits, SWEEP_BEGIN).items);
}

uint64_t waits_end(struct waits *waits)
{
	return waits->control->ended = event_clock_now();
}

/*
 * The period follows only from waits that have ended, so sums stay unbiased. A burst of up to one
 * second's budget changes nothing.
 */
void waits_steer(struct waits *waits, uint64_t now)
{
	if (!waits->steered_at || now < waits->steered_at + STEERING_INTERVAL)
		return;

	uint64_t total = bpf_group_count(waits->group, COUNTER_WAITS);
	double picked = (double)(total - take_replacing(waits->picked, total));
	double allowed =
		waits->budget * (double)(now - take_replacing(waits->steered_at, now)) / SECOND;
	double period = (double)waits->control->period;

	waits->excess = MAX(waits->excess + picked - allowed, 0);
	if (waits->excess > waits->budget) {
		period *= picked / allowed;
		waits->excess = waits->budget;
	} else if (waits->excess == 0 && picked < allowed / 2) {
		period /= 2;
	}
	waits->control->period = MAX((uint64_t)MIN(period, MAX_PERIOD), waits->least_period);
	if (waits->control->period > waits->control->longest_period)
		waits->control->longest_period = waits->control->period;
}

uint64_t waits_longest_period(const struct waits *waits)
{
	return waits->control->longest_period;
}

struct bytes waits_sweep(struct waits *waits, enum sweep_mode mode)
{
	struct bytes output = { 0 };

	waits->control->sweep_mode = mode;

	scoped_fd iterator = bpf_iter_create(bpf_link__fd(waits->bpf->links.sweep_task));
	ssize_t size;

	/* The kernel gives EAGAIN after a million tasks without output. */
	do {
		size = read(iterator, array_extend(&output, READ_SIZE), READ_SIZE);
		output.count -= READ_SIZE - MAX(size, 0);
	} while (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)));
	if (size < 0)
		log_message(iterator < 0 ? iterator : errno,
			    "warning: cannot list the waiting threads: %m; raise `ulimit -n`");
	return output;
}
