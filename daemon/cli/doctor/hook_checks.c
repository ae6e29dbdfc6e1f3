#include "daemon/cli/doctor/hook_checks.h"

#include "daemon/sources/bpf/probes.h"
#include "daemon/sources/bpf/waits.h"
#include "daemon/sources/probes/find.h"

static void sampler_drop(struct sampler **sampler)
{
	sampler_close(*sampler);
}

struct finding waits_check(void)
{
	struct capture_options options = default_options();
	scoped(sampler_drop) struct sampler *sampler = NULL;
	struct waits *waits;

	options.mode = CAPTURE_WALL;

	int r = sampler_open(&options, &sampler);

	if (r < 0)
		return FINDING(ABSENT, "cannot be tried: %s", error_message(r));
	r = waits_open(sampler, &options, &waits);
	if (r < 0)
		return finding_of_error(ABSENT, r);

	const char *hook = waits_hook(waits);

	waits_close(waits);
	return FINDING(OK, "--wall samples the end of a wait at %s", hook);
}

/* Takes @probe, and attaches it as if to this process. */
static struct finding probe_check(struct probe *probe, const char *success)
{
	struct capture_options options = default_options();
	scoped(sampler_drop) struct sampler *sampler = NULL;
	scoped(live_processes_deinit) struct live_processes processes;
	struct probes *probes = NULL;

	live_processes_init(&processes);
	process_table_get(&processes.table, getpid());
	options.scope = SCOPE_PROCESSES;
	probe_use(probe, &options);

	int r = sampler_open(&options, &sampler);

	if (r == 0)
		r = probes_open(sampler, &options, &processes, &probes);
	probes_close(probes);
	probe_free(probe);
	return r < 0 ? finding_of_error(ABSENT, r) : FINDING(OK, "%s", success);
}

struct finding tracepoints_check(void)
{
	struct probe *probe;
	int r = probe_find_memory(&probe);

	if (r < 0)
		return finding_of_error(ABSENT, r);
	return probe_check(probe, "-e takes tracepoints and system calls, and --memory works");
}

struct finding uprobes_check(void)
{
	struct probe *probe;
	int r = probe_find("uprobe:libc:pause", NULL, getpid(), &probe);

	if (r < 0)
		return FINDING(ABSENT, "cannot be tried: %s", error_message(r));
	return probe_check(probe, "-e takes uprobes and USDT probes");
}
