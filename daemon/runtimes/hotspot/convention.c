#include "daemon/runtimes/hotspot/convention.h"

#include <elf.h>

/* Registers have their DWARF numbers. On x86-64, 0 is rax. */
struct jvm_convention jvm_convention_of(uint16_t machine, unsigned int version)
{
	if (machine == EM_X86_64)
		return (struct jvm_convention){ &arch_x86_64, -8 * JVM_WORD, .bcp = 13,
						.sender_sp = 13, .return_address = 0 };
	return (struct jvm_convention){ &arch_arm64, -9 * JVM_WORD, .bcp = 22,
					.sender_sp = version >= 21 ? 19 : 13,
					.return_address = arch_arm64.link };
}
