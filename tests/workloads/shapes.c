/* shapes SECONDS CASE [SIZE]: stacks that are not one run of small frames. */
#define _GNU_SOURCE
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "scenario.h"

#define STACK_SIZE (256 << 10)
#define SS_AUTODISARM (1U << 31) /* linux/signal.h */

#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static size_t size_given(void)
{
	return strtoul(arguments[0], NULL, 10);
}

static void *stack_new(void)
{
	return mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Its pages are never touched, so the stack has a hole. */
FRAME void untouched_frame(void)
{
	char frame[600 << 10];

	spin(seconds);
	keep(frame);
}

FRAME void variable_frame(void)
{
	char frame[size_given()];

	memset(frame, 0xa5, sizeof(frame));
	keep(frame);
	spin(seconds);
	keep(frame);
}

FRAME void realigned_frame(void)
{
	char aligned[64] __attribute__((aligned(256)));
	char *more = alloca(size_given());

	variable_frame();
	keep(aligned);
	keep(more);
}

FRAME void two_large_frames(void)
{
	char frame[size_given()];

	variable_frame();
	keep(frame);
}

FRAME void *worker(void *unused)
{
	pause_for_test();
	spin(seconds);
	return NULL;
}

static void run_on(void *stack)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_SIZE);
	must(!pthread_create(&thread, &attributes, worker, NULL));
	pthread_join(thread, NULL);
}

FRAME void thread_on_heap(void)
{
	void *stack = sbrk(STACK_SIZE);

	run_on(stack);
}

FRAME void thread_on_main_stack(void)
{
	char stack[STACK_SIZE] __attribute__((aligned(64)));

	run_on(stack);
}

/* Signals. */

static void (*volatile in_handler)(void);
static volatile sig_atomic_t handled;

FRAME void work(void)
{
	pause_for_test();
	spin(seconds);
	no_tail_call();
}

FRAME void handler(int number)
{
	in_handler();
	handled = true;
}

static void handle(int number, void (*function)(int), int flags)
{
	must(!sigaction(number, &(struct sigaction){ .sa_handler = function, .sa_flags = flags },
			NULL));
}

/* This uses syscall(), because raise() has frames that differ between versions of libc. */
FRAME void send(int number)
{
	syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
	no_tail_call();
}

static void alternate_stack_set(void *stack, unsigned int flags)
{
	must(!sigaltstack(&(stack_t){ stack, (int)flags, STACK_SIZE }, NULL));
}

FRAME void signalled(int flags)
{
	in_handler = in_handler ?: work;
	handle(SIGUSR1, handler, flags);
	send(SIGUSR1);
	no_tail_call();
}

#define SIGNAL_CASE(name, set_up, flags)                                                           \
	FRAME void name(void)                                                                      \
	{                                                                                          \
		set_up;                                                                            \
		signalled(flags);                                                                  \
		no_tail_call();                                                                    \
	}

FRAME void inner_handler(int number)
{
	work();
	no_tail_call();
}

FRAME void signal_again(void)
{
	handle(SIGUSR2, inner_handler, SA_ONSTACK);
	send(SIGUSR2);
	no_tail_call();
}

FRAME void signal_again_elsewhere(void)
{
	alternate_stack_set(stack_new(), 0);
	signal_again();
	no_tail_call();
}

SIGNAL_CASE(plain_signal, , 0)
SIGNAL_CASE(signal_with_info, , SA_SIGINFO)
SIGNAL_CASE(alternate, alternate_stack_set(stack_new(), 0), SA_ONSTACK)
SIGNAL_CASE(alternate_disarmed, alternate_stack_set(stack_new(), SS_AUTODISARM), SA_ONSTACK)
SIGNAL_CASE(alternate_within_stack, alternate_stack_set(alloca(STACK_SIZE), 0), SA_ONSTACK)
SIGNAL_CASE(nested, in_handler = signal_again, 0)
SIGNAL_CASE(nested_on_alternate, (in_handler = signal_again, alternate_stack_set(stack_new(), 0)),
	    SA_ONSTACK)
SIGNAL_CASE(nested_onto_alternate, in_handler = signal_again_elsewhere, 0)
SIGNAL_CASE(nested_on_two_alternates,
	    (in_handler = signal_again_elsewhere, alternate_stack_set(stack_new(), SS_AUTODISARM)),
	    SA_ONSTACK)

FRAME void *signalled_thread(void *unused)
{
	alternate();
	return NULL;
}

FRAME void alternate_in_thread(void)
{
	pthread_join(thread_start(signalled_thread, NULL), NULL);
}

FRAME void alternate_below_large_frame(void)
{
	char frame[200 << 10];

	alternate();
	keep(frame);
}

FRAME void last_handler(int number)
{
	work();
	_exit(0);
}

/* Faults at its first instruction, where the address before the pc is another function's. */
FRAME int faulting(const volatile int *pointer)
{
	return *pointer; /* NOLINT: the fault is wanted */
}

FRAME void fault(void)
{
	handle(SIGSEGV, last_handler, 0);
	faulting(NULL);
	no_tail_call();
}

/* Jumps. */

static sigjmp_buf landing;

FRAME void jump_back(void)
{
	siglongjmp(landing, 1);
}

FRAME void jump_out_of_handler(void)
{
	alternate_stack_set(stack_new(), 0);
	in_handler = jump_back;
	if (!sigsetjmp(landing, 1))
		signalled(SA_ONSTACK);
	work();
	no_tail_call();
}

FRAME void jump_from(int depth)
{
	if (depth)
		jump_from(depth - 1);
	else
		jump_back();
	no_tail_call();
}

FRAME void jump_once(void)
{
	if (!sigsetjmp(landing, 0))
		jump_from(2);
}

FRAME void jump_often(void)
{
	struct work work;

	jump_once();
	work_begin(&work);
	do {
		for (int i = 0; i < 100000; i++)
			jump_once();
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}

/* Fibers. */

FRAME void fiber_main(void)
{
	in_handler = work;
	if (!arguments[0])
		work();
	else if (size_given())
		variable_frame();
	else
		alternate();
	no_tail_call();
}

static void fiber_run(void *stack)
{
	ucontext_t scheduler, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&scheduler, &fiber);
}

/* With a SIZE, the fiber has a frame that large; with 0, it takes a signal. */
FRAME void fiber(void)
{
	fiber_run(stack_new());
}

FRAME void fiber_within_stack(void)
{
	fiber_run(alloca(STACK_SIZE));
	no_tail_call();
}

static void *fiber_thread(void *unused)
{
	/*
	 * The fiber is far below the thread's own stack, but not so far that it is clearly
	 * separate.
	 */
	char *pool = mmap(NULL, 16 << 20, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	fiber_run(pool);
	return NULL;
}

FRAME void fiber_in_thread(void)
{
	pthread_join(thread_start(fiber_thread, NULL), NULL);
}

/* Code that runs before and after main(). */

FRAME void at_exit(void)
{
	must(!atexit(work));
}

SCENARIOS(SCENARIO(untouched_frame), SCENARIO(variable_frame), SCENARIO(realigned_frame),
	  SCENARIO(two_large_frames), SCENARIO(thread_on_heap), SCENARIO(thread_on_main_stack),
	  SCENARIO(plain_signal), SCENARIO(signal_with_info), SCENARIO(alternate),
	  SCENARIO(alternate_disarmed), SCENARIO(alternate_within_stack), SCENARIO(nested),
	  SCENARIO(nested_on_alternate), SCENARIO(nested_onto_alternate),
	  SCENARIO(nested_on_two_alternates), SCENARIO(alternate_in_thread),
	  SCENARIO(alternate_below_large_frame), SCENARIO(fault), SCENARIO(jump_out_of_handler),
	  SCENARIO(jump_often), SCENARIO(fiber), SCENARIO(fiber_within_stack),
	  SCENARIO(fiber_in_thread), SCENARIO(at_exit))
