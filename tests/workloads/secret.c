/*
 * secret SECONDS: works below a frame full of the text "hunter2!", which no file holds.
 *
 * Above that frame, one of hand-written x86-64 has CFI that takes the same text for its return
 * address.
 */
#include <stdint.h>

#include "workload.h"

#define WORDS 64

static volatile uint64_t inverted = ~UINT64_C(0x21327265746e7568);

FRAME void keep(double seconds)
{
	volatile uint64_t secret[WORDS];

	for (int i = 0; i < WORDS; i++)
		secret[i] = ~inverted;
	spin(seconds);
	(void)secret[0];
}

void mislead(double seconds, uint64_t secret);
__asm__(".pushsection .text\n.type mislead,@function\n"
	"mislead: .cfi_startproc\npush %rdi\ncall keep\npop %rdi\nret\n.cfi_endproc\n"
	".size mislead,.-mislead\n.popsection");

int main(int argc, char **argv)
{
	keep(argument(argv, 1));
	mislead(argument(argv, 1), ~inverted);
	return 0;
}
