/* odd_frames SECONDS CASE: frames that no compiler flag gives. They run on any arm64 CPU. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../scenario.h"

#define STACK_SIZE (256 << 10)
#define TAG (UINT64_C(0x5a) << 56)

FRAME void work(void)
{
	spin(seconds);
	no_tail_call();
}

#define FUNCTION(name, body)                                                                       \
	void name(void);                                                                           \
	__asm__(".text; .globl " #name "; .type " #name ", %function; " #name ": .cfi_startproc\n" \
		"stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16\n"                               \
		".cfi_offset 29, -16; .cfi_offset 30, -8\n" body "\n"                              \
		"ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore 29; .cfi_restore 30\n"   \
		"ret; .cfi_endproc; .size " #name ", . - " #name)

/* The CFA is sp + 16 + 0 * VG. */
FUNCTION(needs_vg, ".cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x30, 0x1e, 0x22; bl work");

/* Tags its stack pointer, its frame pointer and its saved return address. */
FUNCTION(tagging, "movk x30, 0x1100, lsl 48; str x30, [sp, 8]\n"
		  "mov x9, sp; movk x9, 0x2200, lsl 48; mov x29, x9; .cfi_def_cfa_register 29\n"
		  "movk x9, 0x3300, lsl 48; mov sp, x9\n"
		  "bl work\n"
		  "and sp, x29, 0xffffffffffffff; .cfi_def_cfa_register sp");

/* Without this, system calls refuse tagged pointers to the stack. */
static void tags_allow(void)
{
	must(!prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0));
}

FRAME void tagged(void)
{
	tags_allow();
	tagging();
	no_tail_call();
}

/* Returns a stack with a tag, as the allocator does under HWASan or memory tagging. */
static void *tagged_stack_new(void)
{
	char *stack =
		mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	tags_allow();
	return stack + TAG;
}

FRAME void *worker(void *unused)
{
	pause_for_test();
	work();
	return NULL;
}

FRAME void tagged_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, tagged_stack_new(), STACK_SIZE);
	must(!pthread_create(&thread, &attributes, worker, NULL));
	pthread_join(thread, NULL);
}

FRAME void handler(int number)
{
	work();
	_exit(0);
}

FRAME void tagged_alternate(void)
{
	must(!sigaltstack(&(stack_t){ tagged_stack_new(), 0, STACK_SIZE }, NULL));
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	*(volatile int *)NULL = 0; /* NOLINT: the fault is wanted */
}

/* Prints its own return address as it lies on the stack. */
FRAME void signature(void)
{
	void *volatile *record = __builtin_frame_address(0);

	dprintf(STDOUT_FILENO, "%p\n", record[1]);
	no_tail_call();
}

SCENARIOS(SCENARIO(needs_vg), SCENARIO(tagged), SCENARIO(tagged_thread), SCENARIO(tagged_alternate),
	  SCENARIO(signature))
