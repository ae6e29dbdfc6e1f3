/*
 * lanes SECONDS xmm|ymm|zmm THREADS: keeps a changing, known pattern in every lane, on one CPU.
 *
 * r15 counts the turns of a loop. Lane j of register i holds the count times STEP(i, j), and mask i
 * the count times 2i + 3. A turn first counts and then brings the registers up to date one by one,
 * so it prints "after NAME ADDRESS" for each: between "loop" and that address, the register is
 * one turn behind. Each thread counts from a number of its own.
 */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../workload.h"

#define STEP(i, j) (UINT64_C(0x9e3779b97f4a7c15) * (8 * (i) + (j) + 1))
#define TURNS 1000000
#define MAX_THREADS 8

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(numbers, code) ".irp n," numbers "\n" code "\n.endr\n"
#define MARK(kind) "\n9: .pushsection marks_" kind ",\"aw\"\n.quad 9b\n.popsection\n"

/* turn_KIND(first, steps, count, last): the C compiler sees none of these registers. */
#define TURN(kind, load, update)                                                                   \
	void turn_##kind(const void *first, const void *steps, uint64_t count, uint64_t last);     \
	extern const uintptr_t __start_marks_##kind[];                                             \
	__asm__(".pushsection .text\n.type turn_" #kind ",@function\nturn_" #kind                  \
		": .cfi_startproc\nmov %r15,%r11\n.cfi_register r15,r11\nmov %rdx,%r15\n" load     \
		"1:" MARK(#kind) "inc %r15\n" update "cmp %r15,%rcx\njne 1b" MARK(                 \
			#kind) "mov %r11,%r15\nret\n.cfi_endproc\n.size turn_" #kind               \
			       ",.-turn_" #kind "\n.popsection")

#define MASKS(after) EACH("0,1,2,3,4,5,6,7", "imul $2*\\n+3,%r15,%rax\nkmovq %rax,%k\\n" after)

TURN(xmm, EACH(LOW, "movdqu 64*\\n(%rdi),%xmm\\n"),
     EACH(LOW, "paddq 64*\\n(%rsi),%xmm\\n" MARK("xmm")));
TURN(ymm, EACH(LOW, "vmovdqu 64*\\n(%rdi),%ymm\\n"),
     EACH(LOW, "vpaddq 64*\\n(%rsi),%ymm\\n,%ymm\\n" MARK("ymm")));
TURN(zmm, EACH(ALL, "vmovdqu64 64*\\n(%rdi),%zmm\\n") MASKS(""),
     EACH(ALL, "vpaddq 64*\\n(%rsi),%zmm\\n,%zmm\\n" MARK("zmm")) MASKS(MARK("zmm")));

static const struct kind {
	const char *name;
	void (*turn)(const void *first, const void *steps, uint64_t count, uint64_t last);
	const uintptr_t *marks;
	int vectors, masks;
} kinds[] = {
	{ "xmm", turn_xmm, __start_marks_xmm, 16, 0 },
	{ "ymm", turn_ymm, __start_marks_ymm, 16, 0 },
	{ "zmm", turn_zmm, __start_marks_zmm, 32, 8 },
}, *kind = kinds;

static double seconds;

static void *run(void *unused)
{
	_Alignas(64) uint64_t first[32][8], steps[32][8];
	uint64_t count = (uint64_t)gettid() << 36;
	struct work work;

	work_begin(&work);
	for (; !work_lasted(&work, seconds); count += TURNS) {
		for (int i = 0; i < 32; i++) {
			for (int j = 0; j < 8; j++) {
				steps[i][j] = STEP(i, j);
				first[i][j] = count * STEP(i, j);
			}
		}
		/*
		 * This leaves stale upper halves in the saved state in memory, and then puts the
		 * registers' upper halves back into their initial state.
		 */
		if (kind == kinds && __builtin_cpu_supports("avx")) {
			turn_ymm(first, steps, 0, 1);
			usleep(1);
			__asm__ volatile("vzeroupper");
		}
		kind->turn(first, steps, count, count + TURNS);
	}
	work_end(&work);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = (int)argument(argv, 3);
	pthread_t threads[MAX_THREADS];
	cpu_set_t here = { 0 };

	seconds = argument(argv, 1);
	while (kind < kinds + 2 && strcmp(kind->name, argv[2]) != 0)
		kind++;
	printf("loop %#lx %#lx\n", kind->marks[0], kind->marks[1 + kind->vectors + kind->masks]);
	for (int i = 0; i < kind->vectors + kind->masks; i++)
		printf("after %s%d %#lx\n", i < kind->vectors ? kind->name : "k", i % kind->vectors,
		       kind->marks[1 + i]);
	fflush(stdout);

	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (int i = 0; i < count && i < MAX_THREADS; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	for (int i = 0; i < count && i < MAX_THREADS; i++)
		pthread_join(threads[i], NULL);
}
