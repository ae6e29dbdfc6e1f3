/*
 * single_step [--from-entry] [--interrupt N] [--limit N] PROGRAM [ARGUMENT]...
 *
 * Single-steps a program and its threads, and checks the unwinder at every instruction: see
 * tests/support/stepper.h.
 *
 *   --from-entry   let the loader run freely; start at the program's entry point
 *   --interrupt N  send SIGURG after every Nth instruction, for the program to catch or ignore
 *   --limit N      kill the program after N instructions
 *
 * Prints a line for each place where a walk went wrong or ended early, then the totals:
 *
 *   at VERDICT COUNT FILE+0xADDRESS FUNCTION
 *   total instructions|complete|ahead|VERDICT COUNT
 *
 * VERDICT is `false` or `paths-differ`, with both stacks on indented lines below, or the reason
 * for a true but truncated stack. For `ahead` see verdicts_resolve(). The program's own output goes
 * to stderr. Exits with 1 if a stack was wrong, and 2 if the program or the tool failed.
 */
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/support/stepper.h"

struct thread {
	struct stepped_thread stepped;
	enum instruction_kind next;
	bool signalled;
};

struct tracer {
	struct stepper stepper;
	ARRAY(struct thread) threads;
};

/* The kernel reports the entry to a handler as a trap whose code is the signal's own number. */
static bool handler_entered(const struct thread *thread)
{
	siginfo_t info;

	return thread->signalled && !ptrace(PTRACE_GETSIGINFO, thread->stepped.tid, NULL, &info) &&
	       info.si_code == SIGTRAP;
}

static void thread_stepped(struct stepper *stepper, struct thread *thread)
{
	struct registers registers;
	const struct arch *arch = native_registers(thread->stepped.tid, &registers);

	if (!arch) /* another thread has ended the process */
		return;
	if (thread->next == INSTRUCTION_SYSCALL)
		target_refresh(&stepper->target);
	stepper_observe(stepper, &thread->stepped, arch, &registers, thread->next,
			handler_entered(thread));
	thread->next = native_classify(arch, target_code(&stepper->target, thread->stepped.pc));
}

static struct thread *thread_find(struct tracer *tracer, pid_t tid)
{
	array_for_each(thread, &tracer->threads) {
		if (thread->stepped.tid == tid)
			return thread;
	}
	array_append(&tracer->threads, (struct thread){ .stepped.tid = tid });
	return &tracer->threads.items[tracer->threads.count - 1];
}

static void thread_stopped(struct tracer *tracer, pid_t tid, int status)
{
	struct stepper *stepper = &tracer->stepper;
	struct thread *thread = thread_find(tracer, tid);
	long signal = WSTOPSIG(status);

	if (status >> 16 == PTRACE_EVENT_EXEC) {
		errx(2, "the program called exec, which this tool does not follow");
	} else if (status >> 16) {
		signal = 0;
	} else if (signal == SIGTRAP || !thread->stepped.top) {
		thread_stepped(stepper, thread);
		signal = stepper_wants_interrupt(stepper) ? SIGURG : 0;
	}
	thread->signalled = signal;
	if (stepper->verdicts.instructions == stepper->limit)
		kill(stepper->target.pid, SIGKILL);
	ptrace(PTRACE_SINGLESTEP, tid, NULL, signal);
}

/* Returns the pid of the program, stopped at its first instruction. */
static pid_t program_start(char **command)
{
	int status;
	pid_t pid = fork();

	if (!pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execvp(command[0], command);
		warn("%s", command[0]);
		_exit(2);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status) ||
	    ptrace(PTRACE_SETOPTIONS, pid, NULL,
		   PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC))
		errx(2, "cannot trace %s", command[0]);
	return pid;
}

int main(int argc, char **argv)
{
	struct tracer tracer = { 0 };
	struct stepper *stepper = &tracer.stepper;
	char **command = stepper_init(stepper, argc, argv, "PROGRAM [ARGUMENT]...");
	pid_t pid = program_start(command);
	int status, outcome = 0;

	if (stepper->from_entry)
		native_run_to(pid, target_entry(pid));
	target_init(&stepper->target, pid);
	thread_stopped(&tracer, pid, W_STOPCODE(SIGTRAP));
	for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status))
			thread_stopped(&tracer, tid, status);
		else if (tid == pid && stepper->verdicts.instructions < stepper->limit)
			outcome = status;
	}

	uint64_t wrong = verdicts_finish(&stepper->verdicts);

	array_for_each(thread, &tracer.threads)
		shadow_deinit(&thread->stepped.shadow);
	free(tracer.threads.items);
	target_deinit(&stepper->target);
	if (outcome)
		errx(2, "%s ended with the wait status %#x", command[0], outcome);
	return wrong != 0;
}
