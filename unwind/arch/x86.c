/* x86-64 and i386. Register numbers are those of the two System V psABIs. */
#include <elf.h>

#include "unwind/arch/arch.h"

/* Bytes from a ModRM byte to the end of its operand (Intel SDM volume 2, 2.1.5). */
static size_t operand_size(const uint8_t *modrm, size_t available)
{
	unsigned int mod = *modrm >> 6, base = *modrm & 7;
	size_t size = 1;

	if (mod == 3)
		return size;
	if (base == 4 && available > size)
		base = modrm[size++] & 7;
	else if (base == 4)
		return SIZE_MAX;
	if (mod == 1)
		return size + 1;
	return mod == 2 || base == 5 ? size + 4 : size;
}

/* A call is e8 with a 32-bit displacement, or ff /2 with an operand of up to six bytes. */
static bool follows_call(const struct span *code, uint64_t address)
{
	for (size_t size = 2; size <= 7 && span_contains(code, address - size, size); size++) {
		const uint8_t *start = code->data + (address - size - code->address);

		if (size == 5 && start[0] == 0xe8)
			return true;
		if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
		    operand_size(start + 1, size - 1) == size - 1)
			return true;
	}
	return false;
}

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
	{ { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 }, 9, 0, 9, 40, CONTEXT(context_64) },
	/* mov $15, %eax; syscall */
	{ { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 }, 7, 0, 7, 40, CONTEXT(context_64) },
};

static const struct signal_trampoline trampolines_32[] = {
	/* mov $173, %eax; int $0x80. Three arguments and a siginfo come before the ucontext. */
	{ { 0xb8, 173, 0, 0, 0, 0xcd, 0x80 }, 7, 0, 7, 12 + 128 + 20, CONTEXT(context_32) },
	/* pop %eax; mov $119, %eax; int $0x80: before and after the pop */
	{ { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 }, 8, 0, 0, 4, CONTEXT(context_32) },
	{ { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 }, 8, 1, 8, 0, CONTEXT(context_32) },
};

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
	.follows_call = follows_call,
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
	.follows_call = follows_call,
};
