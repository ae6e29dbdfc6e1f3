/*
 * single_step [--from-entry] [--interrupt N] [--limit N] PROGRAM [ARGUMENT]...
 *
 * Single-steps a program and its threads, unwinds at every instruction by short rules and by the
 * general path, and compares both with a shadow call stack. The unwinder gets what the BPF program
 * would give it: the registers, and the stack from the red zone to its top.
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
 * for a true but truncated stack. For `ahead` see verdicts_settle(). The program's own output goes
 * to stderr. Exits with 1 if a stack was wrong, and 2 if the program or the tool failed.
 */
#include <err.h>
#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "daemon/base/parse.h"
#include "tests/support/verdicts.h"

/* As in bpf/stack_bounds.h */
#define CLONE_SLACK 16
#define MAX_THREAD_STACK_SIZE (64 << 20)
/* Holds the registers that the kernel saves above a handler's frame. */
#define SIGNAL_CONTEXT_SIZE 1024

struct thread {
	pid_t tid;
	uint64_t origin, origin_pc, top;
	uint64_t alternate_top, interrupted_sp; /* of the last signal that changed stacks */
	uint64_t pc, sp;			/* at the last stop */
	enum instruction_kind next;
	bool signalled;
	struct shadow shadow;
};

struct tracer {
	bool from_entry;
	uint64_t interrupt_period, limit;
	struct target target;
	struct verdicts verdicts;
	ARRAY(struct thread) threads;
};

static bool on_own_stack(const struct thread *thread, uint64_t sp)
{
	/* Entry code pops argc, which leaves the stack pointer above the top. */
	return thread->top + CLONE_SLACK - sp <= MAX_THREAD_STACK_SIZE;
}

/* Returns the number of ranges: two on an alternate stack. */
static size_t stacks_copy(const struct thread *thread, struct span stacks[2])
{
	if (on_own_stack(thread, thread->sp)) {
		stacks[0] = target_copy_stack(thread->tid, thread->sp, thread->top);
		return 1;
	}
	if (thread->alternate_top - thread->sp > MAX_THREAD_STACK_SIZE)
		errx(2, "the program changed stacks, which this tool does not follow");
	stacks[0] = target_copy_stack(thread->tid, thread->sp, thread->alternate_top);
	stacks[1] = target_copy_stack(thread->tid, thread->interrupted_sp, thread->top);
	return 2;
}

static void thread_judge(struct tracer *tracer, struct thread *thread, const struct arch *arch,
			 const struct registers *registers)
{
	struct span stacks[2];
	struct unwind_input input = {
		.arch = arch,
		.registers = *registers,
		.stack = { stacks, stacks_copy(thread, stacks) },
		.thread_origin = thread->origin,
		.thread_origin_pc = thread->origin_pc,
	};
	struct walk_result walks[2] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(walks); i++) {
		input.general_only = i;
		walks[i].status = target_unwind(&tracer->target, &input, &walks[i].frames);
	}
	verdicts_add(&tracer->verdicts, thread->tid, &thread->shadow, thread->pc, &walks[0],
		     &walks[1]);
	for (size_t i = 0; i < ARRAY_SIZE(walks); i++)
		free(walks[i].frames.items);
	for (size_t i = 0; i < input.stack.count; i++)
		free((void *)stacks[i].data);
}

/* The thread stands at the first instruction of a function. */
static void thread_enter(struct thread *thread, enum shadow_kind kind, const struct arch *arch,
			 const struct registers *registers)
{
	struct shadow_frame frame = { .sp = registers->value[arch->sp], .kind = kind };

	if (!registers_get(registers, arch->link, &frame.pc)) {
		target_read(thread->tid, frame.sp, &frame.pc, arch->word_size);
		frame.sp += arch->word_size;
	}
	array_append(&thread->shadow.frames, frame);
}

/* The kernel reports the entry to a handler as a trap whose code is the signal's own number. */
static bool handler_entered(const struct thread *thread)
{
	siginfo_t info;

	return thread->signalled && !ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) &&
	       info.si_code == SIGTRAP;
}

/* Brings the shadow stack up to date after one step, and judges the new place. */
static void thread_stepped(struct tracer *tracer, struct thread *thread)
{
	struct registers registers;
	const struct arch *arch = native_registers(thread->tid, &registers);

	if (!arch) /* another thread has ended the process */
		return;

	uint64_t pc = registers.value[SLOT_PC], sp = registers.value[arch->sp];
	size_t depth = thread->shadow.frames.count;
	bool jumped = false;

	if (!thread->top) {
		bool first = thread->tid == tracer->target.pid;

		thread->origin = first ? 0 : sp;
		thread->origin_pc = pc;
		thread->top = first ? tracer->target.origin : sp + CLONE_SLACK;
	} else if (handler_entered(thread)) {
		array_append(&thread->shadow.frames,
			     (struct shadow_frame){ thread->pc, thread->sp, SHADOW_INTERRUPTED });
		thread_enter(thread, SHADOW_TRAMPOLINE, arch, &registers);
		if (on_own_stack(thread, thread->sp) && !on_own_stack(thread, sp)) {
			thread->alternate_top = sp + SIGNAL_CONTEXT_SIZE;
			thread->interrupted_sp = thread->sp;
		}
	} else if (pc == thread->pc && sp == thread->sp) {
		return; /* one round of a string instruction */
	} else if (thread->next == INSTRUCTION_CALL) {
		thread_enter(thread, SHADOW_CALL, arch, &registers);
	} else {
		jumped = shadow_leave(&thread->shadow, thread->next, pc, sp);
	}
	if (thread->shadow.frames.count != depth || jumped)
		verdicts_settle(&tracer->verdicts, thread->tid, &thread->shadow, pc, jumped);
	if (thread->next == INSTRUCTION_SYSCALL)
		target_refresh(&tracer->target);

	thread->pc = pc;
	thread->sp = sp;
	thread->next = native_classify(arch, target_code(&tracer->target, pc));
	thread_judge(tracer, thread, arch, &registers);
}

static struct thread *thread_find(struct tracer *tracer, pid_t tid)
{
	array_for_each(thread, &tracer->threads) {
		if (thread->tid == tid)
			return thread;
	}
	array_append(&tracer->threads, (struct thread){ .tid = tid });
	return &tracer->threads.items[tracer->threads.count - 1];
}

static void thread_stopped(struct tracer *tracer, pid_t tid, int status)
{
	struct thread *thread = thread_find(tracer, tid);
	long signal = WSTOPSIG(status);

	if (status >> 16 == PTRACE_EVENT_EXEC) {
		errx(2, "the program called exec, which this tool does not follow");
	} else if (status >> 16) {
		signal = 0;
	} else if (signal == SIGTRAP || !thread->top) {
		uint64_t period = tracer->interrupt_period;

		thread_stepped(tracer, thread);
		signal = period && tracer->verdicts.instructions % period == 0 ? SIGURG : 0;
	}
	thread->signalled = signal;
	if (tracer->verdicts.instructions == tracer->limit)
		kill(tracer->target.pid, SIGKILL);
	ptrace(PTRACE_SINGLESTEP, tid, NULL, signal);
}

/* Returns the pid of the program, stopped at its first instruction. */
static pid_t program_start(char **command)
{
	cpu_set_t cpus;
	int status;

	/* Steps are three times as quick when they need not wake another CPU. */
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);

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

static void options_parse(struct tracer *tracer, int argc, char **argv)
{
	static const struct option options[] = {
		{ "from-entry", no_argument, NULL, 'e' },
		{ "interrupt", required_argument, NULL, 'i' },
		{ "limit", required_argument, NULL, 'l' },
		{ 0 },
	};
	bool valid = true;

	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
		if (option == 'e')
			tracer->from_entry = true;
		else if (option == 'i')
			valid &= parse_number(optarg, 1, UINT64_MAX, &tracer->interrupt_period);
		else
			valid &= option == 'l' &&
				 parse_number(optarg, 1, UINT64_MAX, &tracer->limit);
	}
	if (!valid || optind == argc)
		errx(2, "usage: [--from-entry] [--interrupt N] [--limit N] PROGRAM [ARGUMENT]...");
}

int main(int argc, char **argv)
{
	struct tracer tracer = { .limit = UINT64_MAX, .verdicts.target = &tracer.target };
	int status, outcome = 0;

	options_parse(&tracer, argc, argv);

	pid_t pid = program_start(argv + optind);

	if (tracer.from_entry)
		native_run_to(pid, target_entry(pid));
	target_init(&tracer.target, pid);
	thread_stopped(&tracer, pid, W_STOPCODE(SIGTRAP));
	for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status))
			thread_stopped(&tracer, tid, status);
		else if (tid == pid && tracer.verdicts.instructions < tracer.limit)
			outcome = status;
	}

	uint64_t wrong = verdicts_finish(&tracer.verdicts);

	array_for_each(thread, &tracer.threads)
		shadow_deinit(&thread->shadow);
	free(tracer.threads.items);
	target_deinit(&tracer.target);
	if (outcome)
		errx(2, "%s ended with the wait status %#x", argv[optind], outcome);
	return wrong != 0;
}
