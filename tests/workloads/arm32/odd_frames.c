/* odd_frames SECONDS CASE [ARGUMENT]: frames that only 32-bit Arm has. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../scenario.h"

#define ARM __attribute__((target("arm"))) FRAME
#define THUMB __attribute__((target("thumb"))) FRAME

#define KUSER_CMPXCHG64 0xffff0f60 /* the one helper that has a frame */

FRAME void work(void)
{
	spin(seconds);
	no_tail_call();
}

#define CALLER(mode, name, callee)                                                                 \
	mode void name(void)                                                                       \
	{                                                                                          \
		volatile char room[24];                                                            \
                                                                                                   \
		room[0] = 0;                                                                       \
		callee();                                                                          \
		(void)room[0];                                                                     \
	}

CALLER(THUMB, thumb_inner, work)
CALLER(ARM, arm_inner, thumb_inner)
CALLER(ARM, arm_outer, arm_inner)
CALLER(THUMB, thumb_outer, arm_outer)
CALLER(ARM, mixed, thumb_outer)

#define ASSEMBLY(name, text)                                                                       \
	void name(void);                                                                           \
	__asm__(".pushsection .text." #name ", \"ax\"\n.syntax unified\n.arm\n.balign 4\n"         \
		".type " #name ", %function\n" #name ":\n.fnstart\n" text ".fnend\n"               \
		".size " #name ", . - " #name "\n.popsection\n" MODE)

#ifdef __thumb__
#define MODE ".thumb\n"
#else
#define MODE ".arm\n"
#endif

/* No analysis of these instructions can tell how far the stack pointer has moved. */
#define UNREADABLE_BODY                                                                            \
	"push {r4, lr}\n and r4, r0, #8\n sub sp, sp, r4\n"                                        \
	"bl work\n"                                                                                \
	"add sp, sp, r4\n pop {r4, pc}\n"

ASSEMBLY(cannot_unwind, ".cantunwind\n" UNREADABLE_BODY);
ASSEMBLY(refuses, ".unwind_raw 0, 0x80, 0x00\n" UNREADABLE_BODY);
ASSEMBLY(spare_opcode, ".unwind_raw 8, 0xff\n push {r4, lr}\n bl work\n pop {r4, pc}\n");

CALLER(ARM, arm_handler, work)
CALLER(THUMB, thumb_handler, work)

/* With no restorer, the kernel has the handler return into [sigpage], in the handler's own mode. */
FRAME void without_restorer(void)
{
	struct {
		void (*handler)(void);
		unsigned long flags;
		void *restorer;
		uint64_t mask;
	} __attribute__((packed)) action = {
		strstr(arguments[0], "thumb") ? thumb_handler : arm_handler,
		strstr(arguments[0], "info") ? SA_SIGINFO : 0,
	};

	must(!syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof(action.mask)));
	syscall(SYS_kill, getpid(), SIGUSR1);
	no_tail_call();
}

FRAME void in_vectors(void)
{
	int (*exchange)(const int64_t *, const int64_t *, int64_t *) = (void *)KUSER_CMPXCHG64;
	int64_t zero = 0, target = 0;
	struct work timed;

	work_begin(&timed);
	do {
		for (int i = 0; i < 200000; i++)
			exchange(&zero, &zero, &target);
	} while (!work_lasted(&timed, seconds));
	work_end(&timed);
}

/* Thumb code in no file, which keeps a frame record. */
FRAME void generated(void)
{
	/* push {r7, lr}; mov r7, sp; sub sp, #16; blx r0; add sp, #16; pop {r7, pc} */
	static const uint16_t code[] = { 0xb580, 0x466f, 0xb084, 0x4780, 0xb004, 0xbd80 };
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))(page + 1))(work);
	/*
	 * The frame has stale return addresses, so the profiler has to read the code. It can do
	 * that only while this process lives.
	 */
	usleep(300000);
}

SCENARIOS(SCENARIO(mixed), SCENARIO(cannot_unwind), SCENARIO(refuses), SCENARIO(spare_opcode),
	  SCENARIO(without_restorer), SCENARIO(in_vectors), SCENARIO(generated))
