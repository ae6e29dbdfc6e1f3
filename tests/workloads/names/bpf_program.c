/* bpf_program SECONDS: works in a BPF program called "busy", which is attached to nothing. */
#include <err.h>
#include <linux/bpf.h>
#include <poll.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

#define LENGTH 4000

static int program_load(void)
{
	static struct bpf_insn code[LENGTH];
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = LENGTH,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "GPL",
				.prog_name = "busy" };

	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

int main(int argc, char **argv)
{
	char packet[64] = { 0 };
	int program = program_load();
	union bpf_attr run = { .test = { .prog_fd = program,
					 .data_in = (uintptr_t)packet,
					 .data_size_in = sizeof(packet),
					 .repeat = 1000 } };
	struct pollfd profiler = { .fd = (int)syscall(SYS_pidfd_open, getppid(), 0),
				   .events = POLLIN };
	struct work work;

	if (program < 0)
		err(1, "loading the program");
	/* The kernel names a program only while it is loaded. */
	if (!fork())
		return poll(&profiler, 1, -1) < 0;
	work_begin(&work);
	do {
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
			err(1, "running the program");
	} while (!work_lasted(&work, argument(argv, 1)));
	work_end(&work);
	return 0;
}
