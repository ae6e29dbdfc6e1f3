/*
 * bpf_chain COMMAND...: samples the command, and prints the user stack that bpf_get_stack() gives
 * for each of the last 100 samples.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEPTH 16
#define CHAINS 100

static int program_load(int queue)
{
	const int size = DEPTH * sizeof(uint64_t);
	const uint8_t move = BPF_ALU64 | BPF_MOV | BPF_X, set = BPF_ALU64 | BPF_MOV | BPF_K;
	const struct bpf_insn code[] = {
		{ move, 6, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, 6, .imm = -size },
		{ move, 2, 6 },
		{ set, 3, .imm = size },
		{ set, 4, .imm = BPF_F_USER_STACK },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stack },
		{ BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_FD, .imm = queue },
		{ 0 },
		{ move, 2, 6 },
		{ set, 3, .imm = BPF_EXIST }, /* when it is full, the oldest goes */
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_push_elem },
		{ set, 0 },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_PERF_EVENT,
				.insn_cnt = sizeof(code) / sizeof(code[0]),
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "GPL" };

	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

/*
 * The command opens its own event. Debian's Linux 6.12 has crashed when it switched to a task with
 * an inherited one.
 */
static void run_sampled(int queue, char **command)
{
	struct perf_event_attr clock = { .size = sizeof(clock),
					 .type = PERF_TYPE_SOFTWARE,
					 .sample_period = 1000000,
					 .disabled = 1,
					 .enable_on_exec = 1,
					 .exclude_kernel = 1 };
	int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);

	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program_load(queue)) < 0)
		err(1, "attaching the program");
	execv(command[0], command);
	err(1, "%s", command[0]);
}

int main(int argc, char **argv)
{
	uint64_t chain[DEPTH] = { 0 };
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_QUEUE,
				  .value_size = sizeof(chain),
				  .max_entries = CHAINS };
	int queue = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));

	if (!fork())
		run_sampled(queue, argv + 1);
	wait(NULL);

	union bpf_attr pop = { .map_fd = queue, .value = (uintptr_t)chain };

	while (!syscall(SYS_bpf, BPF_MAP_LOOKUP_AND_DELETE_ELEM, &pop, sizeof(pop))) {
		fputs("chain", stdout);
		for (int i = 0; i < DEPTH && chain[i]; i++)
			printf(" %lx", chain[i]);
		putchar('\n');
	}
	return 0;
}
