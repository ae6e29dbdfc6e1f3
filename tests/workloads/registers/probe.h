/* What probe.bpf.c counts, and the value that probe.c keeps in each lane of YMM0-15. */
#pragma once

#define PROBE_LANE(pid, reg, lane) (0x9e3779b97f4a7c15 * (pid) * (4 * (reg) + (lane) + 1))
#define PROBE_MISUSES 8

struct probe_counts {
	long user_right, user_other;
	long kernel_right, kernel_declined, kernel_wrong;
	long uncleared; /* refusals that left something in the buffer */
	long misuses[PROBE_MISUSES];
};
