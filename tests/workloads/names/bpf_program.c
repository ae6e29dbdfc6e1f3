/* bpf_program SECONDS [NAME]: works in a BPF program, "busy" by default, attached to nothing. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

#define LENGTH 4000

static int program_load(const char *name)
{
	static struct bpf_insn code[LENGTH];
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = LENGTH,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "GPL" };

	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

int main(int argc, char **argv)
{
	char packet[64] = { 0 };
	int program = program_load(argc > 2 ? argv[2] : "busy");
	union bpf_attr run = { .test = { .prog_fd = program,
					 .data_in = (uintptr_t)packet,
					 .data_size_in = sizeof(packet),
					 .repeat = 1000 } };
	struct work work;

	if (program < 0)
		err(1, "loading the program");
	work_begin(&work);
	do {
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
			err(1, "running the program");
	} while (!work_lasted(&work, argument(argv, 1)));
	work_end(&work);
	return 0;
}
