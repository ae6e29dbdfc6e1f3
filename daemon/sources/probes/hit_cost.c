#include "daemon/sources/probes/hit_cost.h"

#include <link.h>
#include <sys/param.h>

#include "daemon/sources/perf_event/probe_events.h"
#include "daemon/sources/probes/probed_file.h"

/* What BPF adds to a breakpoint, and all that a tracepoint costs: see docs/benchmarks.md. */
#define PROGRAM_NANOSECONDS 200
#define TRACEPOINT_NANOSECONDS 600
#define ROUNDS 5
#define HITS_PER_ROUND 20

/* A move of a register to itself will not do, as the kernel takes that for a nop. */
#if defined(__x86_64__)
#define PLAIN_INSTRUCTION "test %eax, %ecx"
#elif defined(__aarch64__)
#define PLAIN_INSTRUCTION "cmp x0, x1"
#else
#define PLAIN_INSTRUCTION "cmpd 3, 4"
#endif

extern const char trial_nop[], trial_plain[];

/* The labels must be defined once, so the compiler may not copy this function. */
static __attribute__((noinline, used)) void trial_run(void)
{
	__asm__ volatile("trial_nop: nop\ntrial_plain: " PLAIN_INSTRUCTION);
}

/*
 * arch/x86/kernel/uprobes.c emulates jumps, calls, pushes and nops. POWER's kernel emulates nearly
 * all instructions, and arm64's few of those that start a function.
 */
bool is_emulated_instruction(uint16_t machine, const uint8_t *code, size_t size)
{
	if (size < 4 || machine == EM_PPC64)
		return true;
	if (machine == EM_AARCH64)
		return !memcmp(code, "\x1f\x20\x03\xd5", 4);
	code += *code == 0x41;
	return (*code & 0xf8) == 0x50 || *code == 0x90 || *code == 0xe8 || *code == 0xe9 ||
	       *code == 0xeb || (code[0] == 0x0f && code[1] == 0x1f);
}

static uint64_t breakpoint_cost(const char *instruction)
{
	scoped(probed_file_deinit) struct probed_file file;
	uint64_t address = (uintptr_t)instruction - _r_debug.r_map->l_addr, offset;
	uint64_t least = UINT64_MAX;
	const char *rest;

	if (probed_file_open(&file, "/proc/self/exe:", 0, &rest) < 0 ||
	    !probed_file_offset(&file, address, PF_X, &offset))
		return 0;

	/* The kernel sets the breakpoint even for an event that is not enabled. */
	scoped_fd event = uprobe_event_open(file.elf->fd, offset, 0, getpid());

	for (int round = 0; event >= 0 && round < ROUNDS; round++) {
		uint64_t start = monotonic_now();

		for (int i = 0; i < HITS_PER_ROUND; i++)
			trial_run();

		uint64_t cost = (monotonic_now() - start) / HITS_PER_ROUND;

		least = MIN(least, cost);
	}
	return event < 0 ? 0 : least;
}

uint64_t probe_hit_cost(const struct probe *probe)
{
	if (probe->kind != PROBE_UPROBE)
		return TRACEPOINT_NANOSECONDS;
	return PROGRAM_NANOSECONDS + breakpoint_cost(probe->is_stepped ? trial_plain : trial_nop);
}
