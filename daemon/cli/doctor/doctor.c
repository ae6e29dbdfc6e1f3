/* `unspool doctor`: checks what this machine lets unspool do, and says how to fix each problem. */
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/doctor/hook_checks.h"
#include "daemon/cli/session/session.h"
#include "daemon/os/capabilities.h"
#include "daemon/os/cgroup.h"
#include "daemon/os/sysctl.h"
#include "daemon/record/pipeline.h"
#include "daemon/sources/bpf/kernel_hazards.h"
#include "daemon/sources/bpf/paging.h"
#include "daemon/sources/bpf/sampler.h"
#include "daemon/sources/bpf/source.h"
#include "daemon/sources/bpf/vectors.h"
#include "daemon/sources/bpf/walker.h"
#include "daemon/sources/perf_event/cpu_events.h"
#include "daemon/sources/spe/pmu.h"

#define SYSCTL(name) "/proc/sys/kernel/" name
#define TRIAL_CPU_TIME (2 * SECOND)
#define PERF_REG_ARM64_VG 46

static struct finding privileges_check(void)
{
	static const struct {
		const char *name, *use;
		int capability;
		bool only_for_root; /* another user's children need no change of user */
	} wanted[] = {
		{ "CAP_SYS_PTRACE", "other users' processes", CAP_SYS_PTRACE, false },
		{ "CAP_DAC_READ_SEARCH", "private files and cgroups' names", CAP_DAC_READ_SEARCH,
		  false },
		{ "CAP_SYS_ADMIN", "deleted libraries", CAP_SYS_ADMIN, false },
		{ "CAP_SETUID", "lines and demangled names", CAP_SETUID, true },
		{ "CAP_SETGID", "lines and demangled names", CAP_SETGID, true },
		{ "CAP_KILL", "ending a hung reader of debug data", CAP_KILL, true },
		{ "CAP_SYSLOG", "stack pages that NUMA balancing hides", CAP_SYSLOG, false },
	};
	scoped_free char *missing = NULL;

	if (!capabilities_allow_sampling())
		return FINDING(FAILED, "this process may not sample; %s", sampling_refusal_cure());
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (capability_is_held(wanted[i].capability) ||
		    (wanted[i].only_for_root && geteuid()))
			continue;
		free(take_replacing(missing, string_format("%s%s%s for %s", missing ?: "",
							   missing ? ", " : "", wanted[i].name,
							   wanted[i].use)));
	}
	if (missing)
		return FINDING(
			WARNING,
			"CAP_BPF and CAP_PERFMON are enough for this user's own programs; for more, run as root or add %s",
			missing);
	return FINDING(OK, "all the capabilities that unspool uses");
}

static bool sampler_loads(void)
{
	struct capture_options options = default_options();
	struct sampler *sampler = NULL;
	int r = sampler_open(&options, &sampler);

	sampler_close(sampler);
	return r == 0;
}

static struct finding kernel_check(void)
{
	struct utsname kernel;

	uname(&kernel);
	/* Before 5.17, POWER's BPF compiler could not follow pointers into the kernel. */
	const char *oldest = strcmp(kernel.machine, "ppc64le") ? "5.15" : "5.17";

	/* RHEL 9's kernel keeps the number 5.14, and has the BPF of much later ones. */
	if (strverscmp(kernel.release, oldest) < 0 && !sampler_loads())
		return FINDING(
			WARNING,
			"Linux %s is older than %s, and works only with that version's BPF backported; update it",
			kernel.release, oldest);

	int r = kernel_hazards_check();

	if (r < 0)
		return finding_of_error(FAILED, r);
	return FINDING(OK, "Linux %s on %s, with no known hazard%s", kernel.release, kernel.machine,
		       sampler_max_stack_check(MAX_STACK_LIMIT) < 0
			       ? "; a --max-stack above 3M needs Linux 6.1"
			       : "");
}

static struct finding btf_check(void)
{
	int r = sampler_btf_check();

	return r < 0 ? finding_of_error(FAILED, r) : FINDING(OK, "the kernel describes its types");
}

static struct finding lockdown_check(void)
{
	scoped_free char *modes = first_line_read("/sys/kernel/security/lockdown");

	if (strstr(modes, "[confidentiality]"))
		return FINDING(
			FAILED,
			"lockdown keeps BPF from reading the kernel; boot with lockdown=integrity");
	return FINDING(OK, "no lockdown is seen that keeps BPF from reading the kernel");
}

static struct finding sysctls_check(void)
{
	scoped_free char *paranoid = first_line_read(SYSCTL("perf_event_paranoid"));
	scoped_free char *rate = first_line_read(SYSCTL("perf_event_max_sample_rate"));

	if (!*paranoid)
		return FINDING(
			FAILED,
			"there is no /proc/sys/kernel/perf_event_paranoid; mount /proc, and use a kernel built with CONFIG_PERF_EVENTS");
	if (strtol(paranoid, NULL, 10) > 2 && !capability_is_held(CAP_SYS_ADMIN))
		return FINDING(
			WARNING,
			"kernel.perf_event_paranoid is %s, which on Debian and Ubuntu bars all but CAP_SYS_ADMIN; run as root, or set it to 2, at which CAP_BPF and CAP_PERFMON are enough",
			paranoid);
	if (strtol(rate, NULL, 10) < 1000)
		return FINDING(
			WARNING,
			"no rate above %s Hz is allowed; raise the sysctl kernel.perf_event_max_sample_rate",
			rate);
	return FINDING(OK, "perf_event_paranoid is %s; rates go up to %s Hz", paranoid, rate);
}

static struct finding namespace_check(void)
{
	if (own_pid_namespace())
		return FINDING(
			WARNING,
			"processes outside this pid namespace are not visible; to profile the host from a container, start it with --pid=host");
	return FINDING(OK, "every process is visible");
}

static struct finding cgroups_check(void)
{
	scoped_fd root = cgroup_root_open();

	if (root < 0)
		return FINDING(
			WARNING,
			"cgroup2 is not mounted, so --cgroup fails and samples have no unit; run `mount -t cgroup2 none /sys/fs/cgroup`");
	return FINDING(OK, "version 2 is mounted");
}

static struct finding numa_check(void)
{
	struct capture_options options = default_options();
	struct sampler *sampler;

	options.expects_hidden_pages = true;

	int r = sampler_open(&options, &sampler);

	if (r < 0)
		return FINDING(ABSENT, "cannot be tried: %s", error_message(r));

	int error = sampler_paging_error(sampler);

	sampler_close(sampler);
	if (!error)
		return FINDING(OK, "stack pages that NUMA balancing hides can be read");
	if (numa_balancing_is_on())
		return FINDING(
			WARNING,
			"NUMA balancing will truncate stacks, because %s, or set the sysctl kernel.numa_balancing to 0",
			paging_obstacle(error));
	return FINDING(ABSENT, "NUMA balancing is off, but would truncate stacks, because %s",
		       paging_obstacle(error));
}

static struct finding walker_check(enum section_tag tag, const char *language, const char *cure)
{
	if (register_machine_probe().abi == ABI_PPC64LE)
		return FINDING(ABSENT, "%s's frames are read only on x86-64 and arm64; here, %s",
			       language, cure);

	struct capture_options options = default_options();
	struct sampler *sampler;
	struct walker *walker = NULL;
	int r = sampler_open(&options, &sampler);

	if (r < 0)
		return FINDING(ABSENT, "cannot be tried: %s", error_message(r));
	r = walker_load(sampler, 1u << tag, &walker);
	walker_close(walker);
	sampler_close(sampler);
	if (r < 0)
		return finding_of_error(WARNING, r);
	return FINDING(OK, "the BPF program that reads %s's frames can be loaded", language);
}

static struct finding php_check(void)
{
	return walker_check(SECTION_PHP, "PHP", "only its native frames are shown");
}

static struct finding python_check(void)
{
	return walker_check(SECTION_PYTHON, "Python", "start Python 3.12 or later with `-X perf`");
}

static struct finding ruby_check(void)
{
	return walker_check(SECTION_RUBY, "Ruby", "only its native frames are shown");
}

static struct finding javascript_check(void)
{
	return walker_check(SECTION_V8, "JavaScript", "start node with `--perf-basic-prof`");
}

static struct finding java_check(void)
{
	if (register_machine_probe().abi == ABI_PPC64LE)
		return FINDING(
			ABSENT,
			"Java's frames are read only on x86-64 and arm64; here, have the JVM write a perf map");
	return FINDING(OK, "the frames of HotSpot 11, 17, 21 and 25 can be read");
}

static struct finding pmu_check(void)
{
	struct capture_options options = default_options();
	struct cpu_events *events = NULL;

	event_parse("cycles", &options.event);

	int r = cpu_events_open(&options, &events);

	if (r < 0)
		return finding_of_error(ABSENT, r);
	cpu_events_close(events);
	return FINDING(OK, "hardware events such as cycles can be opened");
}

static struct finding avx512_check(void)
{
	if (register_machine_probe().vector_size < 64)
		return FINDING(
			ABSENT,
			"no zmm or mask registers for --regs; they need an x86 CPU with AVX-512");
	return FINDING(OK, "--regs can read zmm0-31 and k0-7");
}

static struct finding sve_check(void)
{
	if (!register_machine_probe().has_vg)
		return FINDING(ABSENT,
			       "no vector length to sample; that needs an arm64 CPU with SVE");
	return FINDING(OK, "frames that depend on the vector length are unwound");
}

static struct finding spe_check(void)
{
	scoped(spe_pmus_deinit) struct spe_pmus pmus = { 0 };

	if (register_machine_probe().abi != ABI_ARM64)
		return FINDING(
			ABSENT,
			"`spe record` needs an arm64 CPU; `spe dump` and `spe convert` work here");

	int r = spe_pmus_read(&pmus, PMU_FOLDER, &(struct spe_settings){ 0 });

	if (r < 0)
		return finding_of_error(ABSENT, r);
	return FINDING(OK, "`spe record` has a PMU");
}

/* A kernel without the patch samples the register VG only on hardware events. */
static struct finding vg_patch_check(void)
{
	struct perf_event_attr attribute = {
		.size = sizeof(attribute),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SECOND,
		.sample_type = PERF_SAMPLE_REGS_USER,
		.sample_regs_user = UINT64_C(1) << PERF_REG_ARM64_VG,
		.disabled = 1,
		.exclude_kernel = 1,
	};
	scoped_fd event =
		(int)syscall(SYS_perf_event_open, &attribute, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (event >= 0)
		return FINDING(OK, "perf's own cpu-clock can sample VG");
	if (errno == EACCES || errno == EPERM)
		return FINDING(ABSENT,
			       "unknown without the right to open perf events; run as root");
	return FINDING(
		ABSENT,
		"perf's own cpu-clock cannot sample VG, which unspool does without; for perf, apply kernel-patches/ on a CPU with SVE");
}

static struct finding patches_check(void)
{
	enum sample_abi abi = register_machine_probe().abi;

	if (abi == ABI_ARM64)
		return vg_patch_check();
	if (abi != ABI_X86_64)
		return FINDING(OK, "this architecture has none to look for");
	if (vectors_are_direct())
		return FINDING(OK, "vector registers are read %s", vectors_means(true));
	return FINDING(ABSENT,
		       "vector registers are read %s; apply kernel-patches/ to read them directly",
		       vectors_means(false));
}

/* Takes the same steps as `record`. */
static int trial_pipeline_open(struct capture_options *options, struct pipeline **pipeline)
{
	struct source *source;
	int r = sampling_process_prepare();

	if (r < 0)
		return r;
	r = bpf_source_open(options, &source);
	if (r < 0)
		return r;
	return pipeline_open(source, &(struct pipeline_options){ 0 }, pipeline);
}

static struct finding sample_check(void)
{
	struct capture_options options = default_options();
	scoped(pipeline_drop) struct pipeline *pipeline = NULL;
	pid_t self = getpid();

	options.scope = SCOPE_PROCESSES;
	options.ids = (struct pid_list){ &self, 1, 1 };

	int r = trial_pipeline_open(&options, &pipeline);

	if (r < 0)
		return finding_of_error(FAILED, r);

	scoped(window_deinit) struct window window;
	uint64_t end = clock_now(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_TIME;

	window_init(&window);
	pipeline_add_window(pipeline, &window);
	pipeline_start(pipeline);
	while (!window_totals(&window).by_status[UNWIND_COMPLETE] &&
	       clock_now(CLOCK_THREAD_CPUTIME_ID) < end)
		pipeline_drain(pipeline);
	pipeline_stop(pipeline);

	struct window_totals totals = window_totals(&window);

	if (totals.by_status[UNWIND_COMPLETE])
		return FINDING(OK, "took a sample of this process, and unwound it to its root");
	for (int status = 0; status < UNWIND_STATUS_COUNT; status++) {
		if (totals.by_status[status])
			return FINDING(
				FAILED,
				"%" PRIu64
				" samples came, but none could be unwound (%s); check that no security module hides /proc/PID/map_files",
				totals.samples, unwind_status_name(status));
	}
	return FINDING(FAILED,
		       "the timer never fired; use a real kernel, not a sandbox that imitates one");
}

static const struct {
	const char *name;
	struct finding (*run)(void);
} checks[] = {
	{ "privileges", privileges_check },
	{ "kernel", kernel_check },
	{ "BTF", btf_check },
	{ "lockdown", lockdown_check },
	{ "sysctls", sysctls_check },
	{ "namespace", namespace_check },
	{ "cgroups", cgroups_check },
	{ "NUMA", numa_check },
	{ "Python", python_check },
	{ "Ruby", ruby_check },
	{ "Java", java_check },
	{ "PHP", php_check },
	{ "JavaScript", javascript_check },
	{ "waits", waits_check },
	{ "tracepoints", tracepoints_check },
	{ "uprobes", uprobes_check },
	{ "PMU", pmu_check },
	{ "AVX-512", avx512_check },
	{ "SVE", sve_check },
	{ "SPE", spe_check },
	{ "patches", patches_check },
	{ "sample", sample_check },
};

static void message_discard(const char *line, bool has_errno)
{
	(void)line;
	(void)has_errno;
}

static int doctor_main(int argc, char **argv)
{
	static const char *const verdicts[] = { "ok", "absent", "warning", "FAILED" };
	int first_operand = command_parse(&doctor_command, argc, argv, NULL);
	bool failed = false;

	if (first_operand < 0)
		return first_operand;
	if (first_operand < argc)
		return error_set(EINVAL,
				 "`unspool doctor` takes no argument, but got \"%s\"; leave it out",
				 argv[first_operand]);
	/* The findings say all that the checked code would warn of. */
	log_redirect(message_discard);
	libbpf_set_print(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = checks[i].run();
		scoped_free char *text = text_printable(finding.text);

		printf("%-8s %-11s %s\n", verdicts[finding.verdict], checks[i].name, text);
		failed |= finding.verdict == FAILED;
		free(finding.text);
	}
	puts(failed ? "\n`unspool record` cannot work here; fix what FAILED."
		    : "\n`unspool record` works here.");
	return failed;
}

const struct command doctor_command = {
	.name = "unspool doctor",
	.summary = "check what this machine lets unspool do",
	.usage = "unspool doctor",
	.description =
		"Checks privileges, the kernel and the CPU, takes one real sample of itself, and says how to fix each problem. Every line starts with a verdict: ok, absent (for something optional), warning or FAILED.",
	.epilogue = "The exit status is 0 if `unspool record` can work here, and 1 if it cannot.",
	.run = doctor_main,
};
