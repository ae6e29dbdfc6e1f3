#include "tests/support/stepper.h"

#include <err.h>
#include <getopt.h>
#include <sched.h>
#include <sys/param.h>

#include "daemon/base/parse.h"

/* These mirror the limits in bpf/stack/bounds.h and bpf/arch/. */
#define CLONE_SLACK 16
#define LEAST_RED_ZONE_SIZE 128
/* The emulator puts a program's data only some 40 MiB below its stack. */
#define MAX_THREAD_STACK_SIZE (8 << 20)
/* Holds the registers that the kernel saves above a handler's frame, and arm64's vector length. */
#define SIGNAL_CONTEXT_SIZE 1280

char **stepper_init(struct stepper *stepper, int argc, char **argv, const char *usage)
{
	static const struct option options[] = {
		{ "from-entry", no_argument, NULL, 'e' },
		{ "interrupt", required_argument, NULL, 'i' },
		{ "limit", required_argument, NULL, 'l' },
		{ "repeat", required_argument, NULL, 'r' },
		{ "streaming", required_argument, NULL, 's' },
		{ 0 },
	};
	bool valid = true;
	cpu_set_t cpus;

	*stepper = (struct stepper){ .limit = UINT64_MAX, .verdicts.target = &stepper->target };
	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
		if (option == 'e')
			stepper->from_entry = true;
		else if (option == 'i')
			valid &= parse_number(optarg, 1, UINT64_MAX, &stepper->interrupt_period);
		else if (option == 'r')
			valid &= parse_number(optarg, 1, UINT64_MAX, &stepper->repeat);
		else if (option == 's')
			valid &= parse_number(optarg, 16, 256, &stepper->streaming_length);
		else
			valid &= option == 'l' &&
				 parse_number(optarg, 1, UINT64_MAX, &stepper->limit);
	}
	if (!valid || optind == argc)
		errx(2, "usage: [--from-entry] [--interrupt N] [--limit N] %s", usage);

	/* Steps are three times as quick when they need not wake another CPU. */
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	return argv + optind;
}

bool stepper_wants_interrupt(const struct stepper *stepper)
{
	return stepper->interrupt_period &&
	       stepper->verdicts.instructions % stepper->interrupt_period == 0;
}

static bool on_own_stack(const struct stepped_thread *thread, uint64_t sp)
{
	/* Entry code pops argc, which leaves the stack pointer above the top. */
	return thread->top + CLONE_SLACK - sp <= MAX_THREAD_STACK_SIZE;
}

static struct span stack_copy(const struct target *target, pid_t tid, const struct arch *arch,
			      uint64_t sp, uint64_t top)
{
	uint64_t start = sp - MAX(arch->red_zone_size, LEAST_RED_ZONE_SIZE);
	struct span stack = target_copy_stack(tid, target->base + start, target->base + top);

	stack.address -= target->base;
	return stack;
}

/* Returns the number of ranges: two on an alternate stack. */
static size_t stacks_copy(const struct target *target, const struct stepped_thread *thread,
			  const struct arch *arch, struct span stacks[2])
{
	if (on_own_stack(thread, thread->sp)) {
		stacks[0] = stack_copy(target, thread->tid, arch, thread->sp, thread->top);
		return 1;
	}
	if (thread->alternate_top - thread->sp > MAX_THREAD_STACK_SIZE)
		errx(2, "the program changed stacks, which this tool does not follow");
	stacks[0] = stack_copy(target, thread->tid, arch, thread->sp, thread->alternate_top);
	stacks[1] = stack_copy(target, thread->tid, arch, thread->interrupted_sp, thread->top);
	return 2;
}

static uint64_t without_mode(const struct arch *arch, uint64_t pc)
{
	return pc & ~(uint64_t)arch->mode_bits;
}

static void thread_judge(struct stepper *stepper, struct stepped_thread *thread,
			 const struct arch *arch, const struct registers *registers)
{
	struct span stacks[2];
	struct unwind_input input = {
		.arch = arch,
		.registers = *registers,
		.stack = { stacks, stacks_copy(&stepper->target, thread, arch, stacks) },
		.thread_origin = thread->origin,
		.thread_origin_pc = thread->origin_pc,
	};
	struct walk_result walks[2] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(walks); i++) {
		input.general_only = i;
		walks[i].status = target_unwind(&stepper->target, &input, &walks[i].frames);
	}
	verdicts_add(&stepper->verdicts, thread->tid, &thread->shadow,
		     without_mode(arch, thread->pc), &walks[0], &walks[1]);
	for (size_t i = 0; i < ARRAY_SIZE(walks); i++)
		free(walks[i].frames.items);
	for (size_t i = 0; i < input.stack.count; i++)
		free((void *)stacks[i].data);
}

/* Called when the thread is at the first instruction of a function. */
static void thread_enter(struct stepped_thread *thread, enum shadow_kind kind,
			 const struct arch *arch, const struct registers *registers)
{
	struct shadow_frame frame = { .sp = registers->value[arch->sp], .kind = kind };

	if (!registers_get(registers, arch->link, &frame.pc)) {
		target_read(thread->tid, frame.sp, &frame.pc, arch->word_size);
		frame.sp += arch->word_size;
	}
	frame.pc = without_mode(arch, frame.pc);
	array_append(&thread->shadow.frames, frame);
}

void stepper_observe(struct stepper *stepper, struct stepped_thread *thread,
		     const struct arch *arch, const struct registers *registers,
		     enum instruction_kind ran, bool entered_handler)
{
	uint64_t pc = registers->value[SLOT_PC], sp = registers->value[arch->sp];
	size_t depth = thread->shadow.frames.count;
	bool jumped = false;

	if (!thread->top) {
		bool first = thread->tid == stepper->target.pid;

		thread->origin = first ? 0 : sp;
		thread->origin_pc = pc;
		thread->top = first ? stepper->target.origin : sp + CLONE_SLACK;
	} else if (entered_handler) {
		array_append(&thread->shadow.frames,
			     (struct shadow_frame){ without_mode(arch, thread->pc), thread->sp,
						    SHADOW_INTERRUPTED });
		thread_enter(thread, SHADOW_TRAMPOLINE, arch, registers);
		if (on_own_stack(thread, thread->sp) && !on_own_stack(thread, sp)) {
			thread->alternate_top = sp + SIGNAL_CONTEXT_SIZE;
			thread->interrupted_sp = thread->sp;
		}
	} else if (pc == thread->pc && sp == thread->sp) {
		return; /* one round of a string instruction */
	} else if (ran == INSTRUCTION_CALL) {
		thread_enter(thread, SHADOW_CALL, arch, registers);
	} else {
		jumped = shadow_leave(&thread->shadow, ran, without_mode(arch, pc), sp);
	}
	if (thread->shadow.frames.count != depth || jumped)
		verdicts_resolve(&stepper->verdicts, thread->tid, &thread->shadow,
				 without_mode(arch, pc), jumped);
	thread->pc = pc;
	thread->sp = sp;
	thread_judge(stepper, thread, arch, registers);
}
