#include "unwind/arch/arch.h"

static const struct arch *const architectures[] = { &arch_x86_64, &arch_i386, &arch_arm64,
						    &arch_arm, &arch_ppc64le };

const struct arch *arch_for_elf(uint16_t machine, uint8_t word_size)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		if (architectures[i]->elf_machine == machine &&
		    architectures[i]->word_size == word_size)
			return architectures[i];
	}
	return NULL;
}
