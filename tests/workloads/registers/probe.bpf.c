// SPDX-License-Identifier: GPL-2.0-only
/* Calls the patched kernel's function in each sample, with valid and with invalid arguments. */
#include "tests/workloads/registers/probe.h"
#include "bpf/abi.h"
#include "bpf/arch/x86_64.h"

char LICENSE[] SEC("license") = "GPL";

#define EBUSY 16

extern int bpf_x86_read_vector_regs(uint32_t set, uint32_t first, void *buffer,
				    uint32_t buffer__sz) __ksym;

struct probe_counts counts;

static inline void misuse(uint64_t *buffer)
{
	counts.misuses[0] = bpf_x86_read_vector_regs(4, 0, buffer, 64);
	counts.misuses[1] = bpf_x86_read_vector_regs(VECTOR_SET_YMM, 0, buffer, 48);
	counts.misuses[2] = bpf_x86_read_vector_regs(VECTOR_SET_XMM, 32, buffer, 16);
	counts.misuses[3] = bpf_x86_read_vector_regs(VECTOR_SET_XMM, -1, buffer, 32);
	counts.misuses[4] = bpf_x86_read_vector_regs(VECTOR_SET_MASK, 7, buffer, 16);
	/* These need AVX-512. */
	counts.misuses[5] = bpf_x86_read_vector_regs(VECTOR_SET_ZMM, 0, buffer, 64);
	counts.misuses[6] = bpf_x86_read_vector_regs(VECTOR_SET_XMM, 15, buffer, 32);
	counts.misuses[7] = bpf_x86_read_vector_regs(VECTOR_SET_MASK, 0, buffer, 8);
}

SEC("perf_event")
int probe(const uint64_t *registers)
{
	uint64_t pid = bpf_get_current_pid_tgid() >> 32, lanes[8][4], differences = 0, any = 0;
	int error = bpf_x86_read_vector_regs(VECTOR_SET_YMM, 8, lanes, sizeof(lanes));

	for (int i = 0; i < 8 * 4; i++) {
		differences |= lanes[i / 4][i % 4] ^ PROBE_LANE(pid, 8 + i / 4, i % 4);
		any |= lanes[i / 4][i % 4];
		barrier_var(differences); /* or clang loads all at once, and runs out of stack */
		barrier_var(any);
	}
	if (registers[PT_REGS_CS] & 3)
		++*(differences ? &counts.user_other : &counts.user_right);
	else if (error == -EBUSY)
		counts.kernel_declined++;
	else
		++*(differences ? &counts.kernel_wrong : &counts.kernel_right);
	counts.uncleared += error && any;
	misuse(lanes[0]);
	return 0;
}

SEC("tp_btf/sched_switch")
int not_on_an_event(void *unused)
{
	uint64_t lanes[2];

	return bpf_x86_read_vector_regs(VECTOR_SET_XMM, 0, lanes, sizeof(lanes));
}
