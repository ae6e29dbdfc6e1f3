/* odd_frames SECONDS CASE: frames that no compiler flag gives. */
#include "../scenario.h"

#define FUNCTION(name, body)                                                                       \
	void name(long rounds);                                                                    \
	__asm__(".text; .p2align 2; .type " #name ", @function; " #name ": .cfi_startproc\n" body  \
		"\nblr; .cfi_endproc; .size " #name ", . - " #name)

#define COUNT_DOWN "mtctr 3; 1: nop; bdnz 1b\n"

/* Its return address is only in the last word of the red zone. */
FUNCTION(in_red_zone, "mflr 0; std 0, -288(1); .cfi_offset 65, -288\n"
		      "li 0, 0; mtlr 0\n" COUNT_DOWN "ld 0, -288(1); mtlr 0; .cfi_restore 65");

/* Its return address is only in another register. */
FUNCTION(in_register, "mflr 11; .cfi_register 65, 11\n"
		      "li 0, 0; mtlr 0\n" COUNT_DOWN "mtlr 11; .cfi_restore 65");

/*
 * This has a frame, but never saves the link register. Its slot in the caller's frame holds what an
 * earlier callee left there.
 */
FUNCTION(unsaved_link, "stdu 1, -64(1); .cfi_def_cfa_offset 64\n" COUNT_DOWN
		       "addi 1, 1, 64; .cfi_def_cfa_offset 0");

/* Calls switch_endian(), counts down in big-endian instructions, and switches back. */
FUNCTION(big_endian, "li 0, 363; sc\n"
		     ".byte 0x3d,0x20,0,0x80, 0x7d,0x29,0x03,0xa6, 0x60,0,0,0, 0x42,0,0xff,0xfc\n"
		     ".byte 0x38,0,0x01,0x6b, 0x44,0,0,0x02");

FRAME void repeat(void (*function)(long))
{
	struct work work;

	work_begin(&work);
	do
		function(1 << 23);
	while (!work_lasted(&work, seconds));
	work_end(&work);
}

#define REPEATING(name, function)                                                                  \
	FRAME void name(void)                                                                      \
	{                                                                                          \
		repeat(function);                                                                  \
		no_tail_call();                                                                    \
	}

REPEATING(red_zone, in_red_zone)
REPEATING(other_register, in_register)
REPEATING(stale_slot, unsaved_link)
REPEATING(other_endian, big_endian)

SCENARIOS(SCENARIO(red_zone), SCENARIO(other_register), SCENARIO(stale_slot),
	  SCENARIO(other_endian))
