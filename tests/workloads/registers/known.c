/*
 * known SECONDS: gives every register that it can a known value, and stays at one instruction,
 * named "parked", until it has used that much CPU time.
 *
 * The register numbered n in its list below holds 0x1234567800 + n, or 0x34567800 + n in 32 bits.
 */
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "../workload.h"

#if defined(__x86_64__)
#define LOAD                                                                                       \
	".set n,0\n.irp r,rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"             \
	"mov $0x1234567800+n,%\\r\n.set n,n+1\n.endr\nstc\n"
#define JUMP "jmp"
#elif defined(__i386__)
#define LOAD                                                                                        \
	".set n,0\n.irp r,eax,ebx,ecx,edx,esi,edi,ebp\nmov $0x34567800+n,%\\r\n.set n,n+1\n.endr\n" \
	"movd %ebx,%xmm7\nstc\n"
#define JUMP "jmp"
#elif defined(__aarch64__)
#define LOAD                                                                                          \
	".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" \
	"ldr x\\n,=0x1234567800+\\n\n.endr\n"
#define JUMP "b"
#elif defined(__arm__)
#define LOAD ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,14\nldr r\\n,=0x34567800+\\n\n.endr\n"
#define JUMP "b"
#else
/* r1, r2 and r13 stay, for the signal handler. ctr, link and ccr are numbers 32, 33 and 34. */
#define SET(r, n)                                                                                  \
	"li " r ",0x1234\nsldi " r "," r ",24\noris " r "," r ",0x56\nori " r "," r ",0x7800+" n   \
	"\n"
#define LOAD                                                                                                         \
	SET("3", "32")                                                                                               \
	"mtctr 3\n" SET("3", "33") "mtlr 3\n" SET(                                                                   \
		"3",                                                                                                 \
		"34") "mtcr 3\n"                                                                                     \
		      "lis 3,0x2000\nmtxer 3\n"                                                                      \
		      ".irp n,0,3,4,5,6,7,8,9,10,11,12,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" SET( \
			      "\\n", "\\n") ".endr\n"
#define JUMP "b"
#endif

static void leave(int number)
{
	_exit(0);
}

int main(int argc, char **argv)
{
	long microseconds = (long)(argument(argv, 1) * 1e6);

	signal(SIGPROF, leave);
	setitimer(ITIMER_PROF,
		  &(struct itimerval){
			  .it_value = { microseconds / 1000000, microseconds % 1000000 } },
		  NULL);
	__asm__ volatile(LOAD ".globl parked\n.type parked,%function\nparked: " JUMP
			      " parked\n.size parked,.-parked");
}
