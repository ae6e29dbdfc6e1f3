/* x86-64 and i386. Register numbers are those of the two System V psABIs. */
#include <elf.h>

#include "unwind/arch/arch.h"
#include "unwind/arch/x86_cfi.h"

/* struct sigcontext, in the kernel's asm/sigcontext.h */
static const uint8_t context_64[] = {
	8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, SLOT_PC
};
static const uint8_t context_32[] = { SLOT_NONE, SLOT_NONE, SLOT_NONE, SLOT_NONE, 7,
				      6,	 5,	    4,	       3,	  2,
				      1,	 0,	    SLOT_NONE, SLOT_NONE, SLOT_PC };

#define CONTEXT(table) .slots = (table), .slot_count = ARRAY_SIZE(table)

static const struct signal_trampoline trampolines_64[] = {
	/* mov $15, %rax; syscall */
	{ .code = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 },
	  .code_size = 9,
	  .last = 7,
	  .context_offset = 40,
	  CONTEXT(context_64) },
	/* mov $15, %eax; syscall */
	{ .code = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 },
	  .code_size = 7,
	  .last = 5,
	  .context_offset = 40,
	  CONTEXT(context_64) },
};

static const struct signal_trampoline trampolines_32[] = {
	/* mov $173, %eax; int $0x80. Three arguments and a siginfo come before the ucontext. */
	{ .code = { 0xb8, 173, 0, 0, 0, 0xcd, 0x80 },
	  .code_size = 7,
	  .last = 5,
	  .context_offset = 12 + 128 + 20,
	  CONTEXT(context_32) },
	/* pop %eax; mov $119, %eax; int $0x80: before and after the pop */
	{ .code = { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 },
	  .code_size = 8,
	  .context_offset = 4,
	  CONTEXT(context_32) },
	{ .code = { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 },
	  .code_size = 8,
	  .entry = 1,
	  .last = 6,
	  .context_offset = 0,
	  CONTEXT(context_32) },
};

/* xor %ebp, %ebp; pop %rdi; call *%r9. The psABI marks the outermost frame by that zero. */
static const uint8_t musl_clone_64[] = { 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1 };

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.general_count = 16,
	.pc_column = 16,
	.extra_column = COLUMN_NONE,
	.sp = 7,
	.fp = 6,
	.link = SLOT_NONE,
	.trampolines = trampolines_64,
	.trampoline_count = ARRAY_SIZE(trampolines_64),
	.other_fp = SLOT_NONE,
	.frame_chain = FRAME_CHAIN_RECORDS,
	.red_zone_size = 128,
	.call_clobbered = 0x0f37, /* rax, rdx, rcx, rsi, rdi, r8 to r11 */
	.instructions = &instructions_x86_64,
	.thread_start = { musl_clone_64, sizeof(musl_clone_64) },
	.libgcc = { .register_words = 18, .return_column = 16, .exception_slot = 0 },
	.correct_interrupted_cfi = x86_correct_cfi,
};

const struct arch arch_i386 = {
	.name = "i386",
	.elf_machine = EM_386,
	.word_size = 4,
	.general_count = 8,
	.pc_column = 8,
	.extra_column = COLUMN_NONE,
	.sp = 4,
	.fp = 5,
	.link = SLOT_NONE,
	.trampolines = trampolines_32,
	.trampoline_count = ARRAY_SIZE(trampolines_32),
	.other_fp = SLOT_NONE,
	.frame_chain = FRAME_CHAIN_RECORDS,
	.call_clobbered = 0x7, /* eax, ecx, edx */
	.instructions = &instructions_i386,
	.libgcc = { .register_words = 18, .return_column = 8, .exception_slot = 0 },
	.correct_interrupted_cfi = x86_correct_cfi,
};
