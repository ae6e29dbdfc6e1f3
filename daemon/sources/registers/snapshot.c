#include "daemon/sources/registers/snapshot.h"

#include <sys/param.h>

#define POWER_TRAP_WORD 40

/* A mode is told by `(words[status] & mask) == value`. */
static const struct mode_bits {
	uint8_t ip, status;
	struct bits {
		uint64_t mask, value;
	} user, narrow;
} modes[ABI_COUNT] = {
	/* The code segment: its privilege, and __USER32_CS. */
	[ABI_X86_64] = { 16, 17, { 3, 3 }, { 0xffff, 0x23 } },
	/* PSTATE: M[3:0], and M[4] for AArch32. */
	[ABI_ARM64] = { 32, 33, { 0xf, 0 }, { 0x10, 0x10 } },
	/* MSR: PR, and SF. */
	[ABI_PPC64LE] = { 32, 33, { 1 << 14, 1 << 14 }, { UINT64_C(1) << 63, 0 } },
};

static bool is_in(const struct snapshot *snapshot, struct bits mode)
{
	return (snapshot->words[modes[snapshot->kernel_abi].status] & mode.mask) == mode.value;
}

bool snapshot_is_user_mode(const struct snapshot *snapshot)
{
	return is_in(snapshot, modes[snapshot->kernel_abi].user);
}

uint64_t snapshot_ip(const struct snapshot *snapshot)
{
	return snapshot->words[modes[snapshot->kernel_abi].ip];
}

/* Only these traps write DAR and DSISR into the frame (IDAR and IDSISR in exceptions-64s.S). */
static bool is_storage_fault(const struct snapshot *snapshot)
{
	uint64_t trap = snapshot->words[POWER_TRAP_WORD] & ~UINT64_C(0xf);

	return trap == 0x300 || trap == 0x400 || trap == 0x600;
}

static void hex_write(char *text, const uint8_t *bytes, size_t size, bool all_digits)
{
	static const char digits[] = "0123456789abcdef";

	*text++ = '0';
	*text++ = 'x';
	for (size_t place = 2 * size; place--;) {
		unsigned int digit = bytes[place / 2] >> (place % 2 * 4) & 0xf;

		all_digits |= digit || !place;
		if (all_digits)
			*text++ = digits[digit];
	}
	*text = '\0';
}

bool snapshot_text(const struct snapshot *snapshot, const struct named_register *wanted,
		   char text[REGISTER_TEXT_SIZE])
{
	const struct mode_bits *mode = &modes[snapshot->kernel_abi];
	bool is_narrow = snapshot->has_words && is_in(snapshot, mode->narrow);
	size_t index = is_narrow ? wanted->index32 : wanted->index, size = wanted->size;
	const void *value = NULL;

	if (index == NO_WORD)
		return false;
	switch (wanted->kind) {
	case REGISTER_WORD:
	case REGISTER_FAULT_WORD:
		if ((snapshot->has_words || index == mode->ip) &&
		    (wanted->kind == REGISTER_WORD || is_storage_fault(snapshot)))
			value = &snapshot->words[index];
		size = is_narrow ? 4 : size;
		break;
	case REGISTER_VG:
		value = snapshot->vector_granules ? &snapshot->vector_granules : NULL;
		size = sizeof(snapshot->vector_granules);
		break;
	case REGISTER_VECTOR:
		if (snapshot->vectors)
			value = snapshot->vectors + index * snapshot->shape.size;
		break;
	default:
		if (snapshot->vectors)
			value = snapshot->vectors + vector_bytes(snapshot->shape) +
				index * MASK_SIZE;
	}
	/* A vector keeps its leading zeros, so that each lane has a fixed place in the text. */
	if (value)
		hex_write(text, value, size, wanted->kind == REGISTER_VECTOR);
	return value;
}

struct vector_shape vector_shape_of(const struct register_list *list)
{
	struct vector_shape shape = { 0 };

	array_for_each(wanted, list) {
		shape.masks |= wanted->kind == REGISTER_MASK;
		if (wanted->kind == REGISTER_VECTOR) {
			shape.size = MAX(shape.size, wanted->size);
			shape.count = MAX(shape.count, wanted->index + 1);
		}
	}
	return shape;
}
