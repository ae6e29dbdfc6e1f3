/*
 * decoy SECONDS CASE BAIT: x86-64 code without unwind tables that uses %rbp as a general register.
 *
 * %rbp points at a BAIT that would mislead a walk by frame pointers:
 * - `record`: a frame record with a true return address into non_caller();
 * - `code`: a record with a code address that follows no call;
 * - `elsewhere`: a record that is not on the stack;
 * - `number`: no pointer at all.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#include "scenario.h"

typedef void misled_function(void (*work)(double), void *bait, double seconds);

misled_function misled;
extern const char misled_end[], trampoline[], trampoline_end[], long_trampoline[],
	long_trampoline_end[], caller[], caller_end[];

__asm__(".text\n"
	".type misled, @function\n"
	"misled: push %rbp\n"
	"	mov %rsi, %rbp\n"
	"	call *%rdi\n"
	"	pop %rbp\n"
	"	ret\n"
	"misled_end: .size misled, . - misled\n"
	/* Python's trampoline for perf has this shape. */
	"trampoline: sub $8, %rsp\n"
	"	call *%rdi\n"
	"	add $8, %rsp\n"
	"	ret\n"
	"trampoline_end:\n"
	/* This one makes no record either, and its return is far away and behind a branch. */
	"long_trampoline: sub $24, %rsp\n"
	"	call *%rdi\n"
	"	.rept 100; nop; .endr\n"
	"	jmp 1f\n"
	"	int3\n"
	"1:	add $24, %rsp\n"
	"	ret\n"
	"long_trampoline_end:\n"
	/* Makes a record, and calls its second argument. */
	"caller: push %rbp\n"
	"	mov %rsp, %rbp\n"
	"	call *%rsi\n"
	"	pop %rbp\n"
	"	ret\n"
	"caller_end:\n");

FRAME void *return_address(void)
{
	return __builtin_return_address(0);
}

FRAME void *non_caller(void)
{
	void *address = return_address();

	no_tail_call();
	return address;
}

FRAME void baited(misled_function *function)
{
	static void *elsewhere[2];
	void *record[2] = { NULL, non_caller() }, *bait = record;

	if (!strcmp(arguments[0], "code"))
		record[1] = (char *)misled + 1;
	else if (!strcmp(arguments[0], "elsewhere"))
		bait = memcpy(elsewhere, record, sizeof(record));
	else if (!strcmp(arguments[0], "number"))
		bait = (void *)42;
	function(spin, bait, seconds);
	no_tail_call();
}

FRAME void in_file(void)
{
	baited(misled);
	no_tail_call();
}

static misled_function *generate(const char *start, const char *end)
{
	void *code = mmap(NULL, end - start, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memcpy(code, start, end - start);
}

FRAME void generated(void)
{
	baited(generate((const char *)misled, misled_end));
	no_tail_call();
}

/*
 * The trampoline leaves %rbp unchanged. The profiler reads the code from the process, so the
 * process waits until the test lets it end.
 */
FRAME void frameless(void)
{
	baited(generate(trampoline, trampoline_end));
	pause_for_test();
}

FRAME void frameless_callee(void)
{
	generate(caller, caller_end)(spin, generate(long_trampoline, long_trampoline_end), seconds);
	pause_for_test();
}

SCENARIOS(SCENARIO(in_file), SCENARIO(generated), SCENARIO(frameless), SCENARIO(frameless_callee))
