/*
 * A workload with many kinds of frame, for single-stepping. Each part runs for a few hundred or
 * thousand instructions. The arguments choose the parts; without any, all parts run.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static volatile long sink;
static volatile int three = 3;

FUNCTION void use(volatile void *memory)
{
	*(volatile char *)memory = 1;
}

FUNCTION long fibonacci(long n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) + sink;
}

FUNCTION long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return fibonacci(a) * b + fibonacci(c) * d + fibonacci(e) * f + g * h;
}

FUNCTION long variadic(int count, ...)
{
	va_list arguments;
	long sum = 0;

	va_start(arguments, count);
	while (count--)
		sum += fibonacci(va_arg(arguments, int));
	va_end(arguments);
	return sum;
}

FUNCTION void variable_frame(int size)
{
	use(alloca(size));
	use(alloca(16 * size));
}

FUNCTION void aligned_frame(void)
{
	_Alignas(128) char buffer[128];

	use(buffer);
}

/* gcc keeps the caller's stack pointer in a scratch register, and describes it by expressions. */
FUNCTION void aligned_variable_frame(int size)
{
	_Alignas(64) char buffer[64];

	use(buffer);
	use(alloca(size));
}

FUNCTION void large_frame(void)
{
	char buffer[20000];

	use(buffer);
}

/*
 * Leaves stale return addresses in the next function's frame, where a scanning unwinder would find
 * them.
 */
FUNCTION void stale_frame(void)
{
	void *volatile slots[16];

	for (int i = 0; i < 16; i++)
		slots[i] = __builtin_return_address(0);
	use(&slots[15]);
}

__attribute__((cold)) FUNCTION void rare(int value)
{
	sink += value;
}

FUNCTION long branches(int value)
{
	switch (value) {
	case 0:
		return sink;
	case 1:
		return fibonacci(three); /* a tail call */
	case 2:
		rare(value); /* in a cold part */
		return fibonacci(2) + value;
	case 3:
		return variadic(3, 1, 2, three) + value;
	case 4:
		return many_arguments(value, sink, three, sink, three, sink, value, sink) + 1;
	case 5:
		return (long)((long long)sink * 1000000007 / three);
	default:
		return -1;
	}
}

/* With signed returns, clang gives the early exit a block of its own, after the epilogue. */
FUNCTION void early_exit(int round)
{
	if (round & 1)
		return;
	use(&sink);
	__asm__ volatile("");
}

FUNCTION void frames(void)
{
	for (int i = 0; i < 2 * three + 1; i++) {
		stale_frame();
		early_exit(i);
		sink = branches(i) & 1;
	}
	variable_frame(three);
	stale_frame();
	aligned_frame();
	aligned_variable_frame(three);
	large_frame();
	sink = fibonacci(2 * three) & 1;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

FUNCTION void library(void)
{
	const char *words[] = { "pear", "fig", "apple", "quince" };
	char *text = malloc(100);

	qsort(words, three + 1, sizeof(*words), compare);
	snprintf(text, 100, "%d %s %.2f", three, words[0], cbrt(three));
	sink = strtol(text, NULL, 10) & 1;
	free(text);
}

/*
 * This avoids the high-resolution clocks. Under single-stepping a tick would pass during every
 * read, and the vDSO would retry for ever.
 */
FUNCTION void vdso(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	clock_getres(CLOCK_MONOTONIC, &now);
	sink = (time(NULL) + sched_getcpu()) & 1;
}

static sigjmp_buf landing;

__attribute__((noreturn)) FUNCTION void jump(int value)
{
	siglongjmp(landing, value);
}

FUNCTION void descend(int depth)
{
	if (depth > 0)
		descend(depth - 1);
	else if (three)
		jump(three);
	sink = depth;
}

FUNCTION void jumps(void)
{
	if (!sigsetjmp(landing, 0))
		descend(three);
}

static void plain_handler(int number)
{
	if (number == SIGALRM)
		jump(number);
	use(&sink);
}

static void nesting_handler(int number, siginfo_t *info, void *context)
{
	raise(SIGUSR1);
	sink = number == info->si_signo && context;
}

FUNCTION void signals(void)
{
	static char alternate[1 << 16];
	struct sigaction action = { .sa_sigaction = nesting_handler, .sa_flags = SA_SIGINFO };

	signal(SIGUSR1, plain_handler);
	sigaction(SIGUSR2, &action, NULL);
	raise(SIGUSR2);

	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	action.sa_flags |= SA_ONSTACK;
	sigaction(SIGUSR2, &action, NULL);
	raise(SIGUSR2);

	signal(SIGALRM, plain_handler);
	if (!sigsetjmp(landing, 1))
		raise(SIGALRM);
}

/* The tracer sends SIGURG at any instruction, so a handler's caller can be in its prologue. */
FUNCTION void interrupts(void)
{
	signal(SIGURG, plain_handler);
	frames();
	vdso();
	signal(SIGURG, SIG_IGN);
}

static void *thread_main(void *argument)
{
	sink = fibonacci(three) & 1;
	return argument;
}

FUNCTION void threads(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
		abort();
}

/* vfork keeps its return address in a register. */
FUNCTION void children(void)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} parts[] = {
		{ "frames", frames },	{ "library", library },	  { "vdso", vdso },
		{ "jumps", jumps },	{ "signals", signals },	  { "interrupts", interrupts },
		{ "threads", threads }, { "children", children },
	};

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
		int chosen = argc == 1;

		for (int j = 1; j < argc; j++)
			chosen |= !strcmp(argv[j], parts[i].name);
		if (chosen)
			parts[i].run();
	}
	return 0;
}
