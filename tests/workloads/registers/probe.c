/*
 * probe OBJECT: runs probe.bpf.c on two processes that share a CPU, and prints its counts.
 *
 * Each keeps its own constants in the vector registers while it spins, yields to the other, which
 * leaves them saved, and feeds the kernel's random pool, which hashes inside kernel_fpu_begin().
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

#define ENOUGH 200
#define MAX_ROUNDS 100000

static struct bpf_object *load(const char *path, const char *left_out)
{
	struct bpf_object *object = bpf_object__open(path);

	if (!object)
		err(1, "%s", path);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, left_out), false);
	return bpf_object__load(object) ? NULL : object;
}

static struct probe_counts counts_read(struct bpf_object *object)
{
	struct probe_counts counts = { 0 };

	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &(int){ 0 }, &counts);
	return counts;
}

/* The C library's wrappers that this calls touch no vector register. */
static __attribute__((target("general-regs-only"))) void round_run(int event, int pool,
								   const void *lanes)
{
	static char entropy[16384];

	__asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
			 "vmovdqu 32*\\n(%0),%%ymm\\n\n.endr" ::"r"(lanes)
			 : "memory");
	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	for (volatile int i = 0; i < 100000; i++)
		;
	for (int i = 0; i < 50; i++)
		sched_yield();
	syscall(SYS_write, pool, entropy, sizeof(entropy));
	ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
}

static void work(struct bpf_object *object)
{
	struct perf_event_attr clock = { .size = sizeof(clock),
					 .type = PERF_TYPE_SOFTWARE,
					 .sample_period = 250000,
					 .disabled = 1 };
	int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
	int pool = open("/dev/urandom", O_WRONLY);
	struct probe_counts counts = { 0 };
	uint64_t lanes[16][4];

	if (ioctl(event, PERF_EVENT_IOC_SET_BPF,
		  bpf_program__fd(bpf_object__find_program_by_name(object, "probe"))) < 0)
		err(1, "attaching the program");
	for (int i = 0; i < 16 * 4; i++)
		lanes[i / 4][i % 4] = PROBE_LANE((uint64_t)getpid(), i / 4, i % 4);
	for (int i = 0;
	     i < MAX_ROUNDS && (counts.user_right < ENOUGH || counts.kernel_right < ENOUGH ||
				counts.kernel_declined < ENOUGH);
	     i++) {
		round_run(event, pool, lanes);
		counts = counts_read(object);
	}
}

int main(int argc, char **argv)
{
	struct bpf_object *object = load(argv[1], "not_on_an_event");
	cpu_set_t first = { 0 };

	if (!object)
		errx(1, "the kernel refused the program");
	CPU_SET(0, &first);
	sched_setaffinity(0, sizeof(first), &first);

	pid_t child = fork();

	work(object);
	if (!child)
		return 0;
	wait(NULL);

	struct probe_counts counts = counts_read(object);

	printf("user_right %ld\nuser_other %ld\nkernel_right %ld\nkernel_declined %ld\n"
	       "kernel_wrong %ld\nuncleared %ld\ntracing_loads %d\n",
	       counts.user_right, counts.user_other, counts.kernel_right, counts.kernel_declined,
	       counts.kernel_wrong, counts.uncleared, load(argv[1], "probe") != NULL);
	for (int i = 0; i < PROBE_MISUSES; i++)
		printf("misuse%d %ld\n", i, counts.misuses[i]);
	return 0;
}
