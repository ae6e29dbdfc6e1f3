/* perf numbers the registers as each architecture's asm/perf_regs.h does. */
#include "daemon/sources/perf_data/user_registers.h"

#define NO_REGISTER 63

struct register_numbers {
	const struct arch *arch;
	const uint8_t *general; /* for each slot; NULL if the numbers are those of the slots */
	uint8_t pc, extra;
};

struct perf_machine {
	const char *name;
	struct register_numbers narrow, wide; /* of 32-bit and of 64-bit processes */
};

static const uint8_t x86_64_general[SLOT_EXTRA] = { 0,	3,  2,	1,  4,	5,  6,	7,
						    16, 17, 18, 19, 20, 21, 22, 23 };
static const uint8_t i386_general[SLOT_EXTRA] = { 0, 2, 3, 1, 7, 6, 4, 5 };

/* For 32-bit Arm, perf does not record whether the code is Thumb, so it is not unwound. */
static const struct perf_machine machines[] = {
	{ "x86_64",
	  { &arch_i386, i386_general, 8, NO_REGISTER },
	  { &arch_x86_64, x86_64_general, 8, NO_REGISTER } },
	{ "i686", { &arch_i386, i386_general, 8, NO_REGISTER }, { .pc = 8 } },
	{ "aarch64", { .pc = 32 }, { &arch_arm64, NULL, 32, 46 } },
	{ "ppc64le", { .pc = 32 }, { &arch_ppc64le, NULL, 32, 36 } },
};

const struct perf_machine *perf_machine_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		if (!strcmp(machines[i].name, name))
			return &machines[i];
	}
	return NULL;
}

/* The sample has a word for each bit of its event's mask. */
static void register_read(const struct sample_fields *fields, unsigned int number,
			  unsigned int slot, struct user_state *user)
{
	uint64_t mask = fields->attribute->whole.sample_regs_user, bit = UINT64_C(1) << number;
	struct cursor c = fields->registers;

	cursor_take(&c, 8 * __builtin_popcountll(mask & (bit - 1)));

	uint64_t value = cursor_uint(&c, 8);

	if ((mask & bit) && !c.failed && number != NO_REGISTER)
		registers_set(&user->registers, slot,
			      user->arch ? arch_word(user->arch, value) : value);
}

bool user_registers_read(const struct perf_machine *machine, const struct sample_fields *fields,
			 struct user_state *user)
{
	if (!machine || !fields->register_abi)
		return false;

	const struct register_numbers *numbers =
		fields->register_abi == PERF_SAMPLE_REGS_ABI_32 ? &machine->narrow : &machine->wide;
	const struct arch *arch = user->arch = numbers->arch;

	register_read(fields, numbers->pc, SLOT_PC, user);
	if (arch) {
		for (unsigned int slot = 0; slot < arch->general_count; slot++)
			register_read(fields, numbers->general ? numbers->general[slot] : slot,
				      slot, user);
		register_read(fields, numbers->extra, SLOT_EXTRA, user);
		user->registers.value[arch->sp] &= ~arch->tag_mask;
	}
	return user->registers.known & SLOT_BIT(SLOT_PC);
}
