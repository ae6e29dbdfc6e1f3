/* vectors SECONDS CASE: frames that hold SVE registers, whose size follows the vector length. */
#include <arm_sve.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../scenario.h"

#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static void length_set(int bytes)
{
	must((prctl(PR_SVE_SET_VL, bytes) & PR_SVE_VL_LEN_MASK) == bytes);
}

FRAME void vector_leaf(void)
{
	svint32_t first, second;

	for (int i = 0; i < 1 << 20; i++) {
		keep(&first);
		keep(&second);
	}
}

FRAME void vector_inner(void (*then)(void))
{
	svint32_t first, second, third;

	keep(&first);
	keep(&second);
	then();
	keep(&third);
}

/* With a vector for an argument, it must also save the callee-saved vector registers. */
FRAME int64_t vector_argument(svint32_t vector, void (*then)(void))
{
	vector_inner(then);
	return svaddv(svptrue_b32(), vector);
}

FRAME void vector_outer(void (*then)(void))
{
	svint32_t vector = svindex_s32(0, 1);

	keep(&vector);
	vector_argument(vector, then);
	keep(&vector);
}

/* A function for each length, so that a stack says which one it was taken at. */
#define AT_LENGTH(bytes)                                                                           \
	FRAME void at_##bytes(void)                                                                \
	{                                                                                          \
		length_set(bytes);                                                                 \
		vector_outer(vector_leaf);                                                         \
		no_tail_call();                                                                    \
	}

AT_LENGTH(16)
AT_LENGTH(32)
AT_LENGTH(48)
AT_LENGTH(256)

/* Runs each of the functions in turn, over and over. */
FRAME void *rotate(void *list)
{
	struct work work;

	work_begin(&work);
	do {
		for (void (**function)(void) = list; *function; function++)
			(*function)();
	} while (!work_lasted(&work, seconds));
	work_end(&work);
	return NULL;
}

FRAME void switching(void)
{
	rotate((void (*[])(void)){ at_16, at_256, at_32, at_48, NULL });
	no_tail_call();
}

FRAME void two_threads(void)
{
	void (*narrow[])(void) = { at_16, NULL }, (*wide[])(void) = { at_256, NULL };
	pthread_t first = thread_start(rotate, narrow), second = thread_start(rotate, wide);

	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

FRAME void spin_below_vectors(void)
{
	spin(seconds);
	no_tail_call();
}

/* The callers' frames were made at a length of 32 bytes, so this must return at that length. */
FRAME void work_wider(void)
{
	length_set(128);
	vector_inner(spin_below_vectors);
	length_set(32);
}

FRAME void handler(int number)
{
	work_wider();
	no_tail_call();
}

FRAME void send(void)
{
	syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), SIGUSR1);
	no_tail_call();
}

FRAME void changed_in_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	length_set(32);
	vector_inner(send);
	no_tail_call();
}

/* A fault adds a record to the signal frame, before the one that has the vector length. */
FRAME void fault_handler(int number)
{
	work_wider();
	_exit(0);
}

FRAME void faulting(void)
{
	*(volatile int *)NULL = 0; /* NOLINT: the fault is wanted */
}

FRAME void changed_in_fault_handler(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = fault_handler }, NULL);
	length_set(32);
	vector_inner(faulting);
	no_tail_call();
}

/*
 * These say in their CFI where the caller's VG is saved, as compilers do around a change of
 * streaming mode.
 */
void saves_vg(void), saves_impossible_vg(void);

#define SAVING_VG(name, value)                                                                      \
	__asm__(".text; .globl " #name "; .type " #name ", %function; " #name ": .cfi_startproc\n"  \
		"stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32\n"                                \
		".cfi_offset 29, -32; .cfi_offset 30, -24\n" value "\n"                             \
		"str x9, [sp, 16]; .cfi_offset 46, -16\n"                                           \
		"bl work_wider; .cfi_restore 46\n"                                                  \
		"ldp x29, x30, [sp], 32; .cfi_def_cfa_offset 0; .cfi_restore 29; .cfi_restore 30\n" \
		"ret; .cfi_endproc; .size " #name ", . - " #name)

SAVING_VG(saves_vg, "cntd x9");
SAVING_VG(saves_impossible_vg, "mov x9, 1000");

FRAME void saved(void)
{
	length_set(32);
	vector_inner(saves_vg);
	no_tail_call();
}

FRAME void impossible(void)
{
	length_set(32);
	vector_inner(saves_impossible_vg);
	no_tail_call();
}

SCENARIOS(SCENARIO(switching), SCENARIO(two_threads), SCENARIO(changed_in_handler),
	  SCENARIO(changed_in_fault_handler), SCENARIO(saved), SCENARIO(impossible))
