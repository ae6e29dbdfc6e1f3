#include "daemon/cli/record/register_help.h"

#include "daemon/sources/bpf/vectors.h"
#include "daemon/sources/registers/catalog.h"

static void row_print(const struct register_machine *machine, unsigned int kinds,
		      const char *source)
{
	scoped_free char *names = register_names(machine, kinds, false);

	if (names)
		printf("  %s\n      %s\n", names, source);
}

void register_help_print(void)
{
	struct register_machine machine = register_machine_probe();
	scoped_free char *aliases = register_names(&machine, ~0u, true);
	scoped_free char *vector_source = string_format(
		"in user mode; %s", vectors_means(machine.vector_size && vectors_are_direct()));

	puts("Registers of this machine:\n");
	row_print(&machine, 1 << REGISTER_WORD,
		  "from the interrupted state, of user or of kernel mode");
	row_print(&machine, 1 << REGISTER_FAULT_WORD, "the same, if the sample is of a page fault");
	row_print(&machine, 1 << REGISTER_VG,
		  "SVE's vector length in bits, over 64; from the thread's state");
	row_print(&machine, 1 << REGISTER_VECTOR | 1 << REGISTER_MASK, vector_source);
	printf("\nOther names: %s\n"
	       "Groups: gpr (the interrupted state), all, or a name without its number\n"
	       "Give names in any letter case, and ranges as above, between commas.\n",
	       aliases);
}
