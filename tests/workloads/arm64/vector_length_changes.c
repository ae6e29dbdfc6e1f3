/*
 * vector_length_changes prctl|ptrace ROUNDS: runs at each of four SVE vector lengths in turn.
 *
 * While a thread is in the function `holding`, x19 holds the VG that it should have. With prctl,
 * the thread sets its own length, and reads x19 from the CPU. With ptrace, its parent sets both the
 * length and x19. x20 holds the CPU's VG, except at the first instruction after a change.
 */
#include <elf.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <asm/ptrace.h>

#include "../workload.h"

#define TURN_NANOSECONDS 5000000
#define HOLDING_SIZE 12

static const int lengths[] = { 16, 64, 32, 256 };

/* Counts @turns down. */
void hold(unsigned long turns);
extern const char holding[];
__asm__(".arch_extension sve\n"
	"hold: stp x19, x20, [sp, -16]!\ncntd x19\ncntd x20\n"
	".globl holding\n.type holding,%function\nholding: cntd x20\nsubs x0, x0, 1\nb.ne holding\n"
	".size holding,.-holding\nldp x19, x20, [sp], 16\nret");

static long used(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void by_prctl(int length)
{
	long end = used(CLOCK_THREAD_CPUTIME_ID) + TURN_NANOSECONDS;

	if (prctl(PR_SVE_SET_VL, length) < 0)
		err(1, "setting the length");
	while (used(CLOCK_THREAD_CPUTIME_ID) < end)
		hold(100000);
}

static void run_a_turn(pid_t child)
{
	clockid_t clock;

	clock_getcpuclockid(child, &clock);
	for (long end = used(clock) + TURN_NANOSECONDS; used(clock) < end;)
		usleep(1000);
}

static void by_ptrace(pid_t child, int length)
{
	struct user_sve_header header = { .size = sizeof(header), .vl = length };
	struct user_pt_regs general;
	struct iovec sve = { &header, sizeof(header) }, status = { &general, sizeof(general) };

	/* Until the child gets from fork() to `holding`, x19 belongs to the C library. */
	for (;;) {
		if (ptrace(PTRACE_INTERRUPT, child, 0, 0) < 0 || waitpid(child, NULL, 0) < 0 ||
		    ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &status) < 0)
			err(1, "stopping the child");
		if (general.pc - (unsigned long)holding < HOLDING_SIZE)
			break;
		ptrace(PTRACE_CONT, child, 0, 0);
		run_a_turn(child);
	}
	general.regs[19] = length / 8;
	if (ptrace(PTRACE_SETREGSET, child, NT_ARM_SVE, &sve) < 0 ||
	    ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &status) < 0)
		err(1, "setting the length");
	ptrace(PTRACE_CONT, child, 0, 0);
	run_a_turn(child);
}

int main(int argc, char **argv)
{
	int turns = 4 * (int)argument(argv, 2);
	pid_t child = 0;

	if (!strcmp(argv[1], "ptrace")) {
		child = fork();
		if (!child)
			hold(0);
		run_a_turn(child);
		ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL);
	}
	for (int i = 0; i < turns; i++) {
		if (child)
			by_ptrace(child, lengths[i % 4]);
		else
			by_prctl(lengths[i % 4]);
	}
	return 0;
}
