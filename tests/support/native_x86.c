#include "tests/support/native.h"

#ifdef __x86_64__
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define USER32_CS 0x23
#define INT3 0xcc
#define POP 0x58 /* plus a register */

const size_t native_red_zone = 128;

const struct arch *native_registers(pid_t tid, struct registers *registers)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &r))
		return NULL;

	const uint64_t wide[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
				  r.r8,	 r.r9,	r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };
	const uint64_t narrow[] = { r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi };
	const struct arch *arch = r.cs == USER32_CS ? &arch_i386 : &arch_x86_64;

	*registers = (struct registers){ 0 };
	for (unsigned int slot = 0; slot < arch->general_count; slot++)
		registers_set(registers, slot,
			      arch == &arch_i386 ? (uint32_t)narrow[slot] : wide[slot]);
	registers_set(registers, SLOT_PC, r.rip);
	return arch;
}

static bool is_prefix(const struct arch *arch, uint8_t byte)
{
	static const uint8_t legacy[] = {
		0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3
	};

	return memchr(legacy, byte, sizeof(legacy)) || (arch == &arch_x86_64 && byte >> 4 == 4);
}

enum instruction_kind native_classify(const struct arch *arch, struct span code)
{
	struct cursor c = cursor_at(&code, 0);
	uint8_t opcode;

	do
		opcode = cursor_uint(&c, 1);
	while (is_prefix(arch, opcode));

	uint8_t next = cursor_uint(&c, 1), extension = next >> 3 & 7;

	/* clang's i386 code reads the pc by calling the next instruction, which is a pop. */
	if (opcode == 0xe8 && !next && !cursor_uint(&c, 3) && cursor_uint(&c, 1) >> 3 == POP >> 3)
		return INSTRUCTION_PLAIN;
	if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
		return INSTRUCTION_CALL;
	if (opcode == 0xc2 || opcode == 0xc3 || (opcode == 0xff && extension == 4))
		return INSTRUCTION_LEAVE;
	if ((opcode == 0x0f && (next == 0x05 || next == 0x34)) || (opcode == 0xcd && next == 0x80))
		return INSTRUCTION_SYSCALL;
	return INSTRUCTION_PLAIN;
}

void native_run_to(pid_t tid, uint64_t address)
{
	long word = ptrace(PTRACE_PEEKTEXT, tid, address, NULL);
	int status;

	if (ptrace(PTRACE_POKETEXT, tid, address, (word & ~0xffL) | INT3) ||
	    ptrace(PTRACE_CONT, tid, NULL, NULL) || waitpid(tid, &status, 0) != tid ||
	    !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP ||
	    ptrace(PTRACE_POKETEXT, tid, address, word) ||
	    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), address))
		errx(2, "the program did not get to %#lx", address);
}
#endif
