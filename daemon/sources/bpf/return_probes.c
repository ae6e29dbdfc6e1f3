#include "daemon/sources/bpf/return_probes.h"

#include <sys/param.h>

#include "unwind/arch/arch.h"

#define ARM64_LINK_SLOT 30
/* An arm64 function may sign its return address, in the upper bits, before it saves it. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* A function's return address is saved below this many bytes above its first stack pointer. */
static const uint8_t reaches[ABI_COUNT] = { [ABI_X86_64] = 8, [ABI_I386] = 4, [ABI_PPC64LE] = 24 };

/* The word at @place belongs to the nearest function that could have put it there. 0 for none. */
static uint64_t true_address(const struct return_probes *probes, uint64_t reach, uint64_t place)
{
	uint64_t nearest = UINT64_MAX, address = 0;

	for (size_t i = 0; i < MIN(probes->count, MAX_RETURN_PROBES); i++) {
		uint64_t end = probes->pending[i].sp + reach;

		if (place < end && end < nearest) {
			nearest = end;
			address = probes->pending[i].address;
		}
	}
	return address;
}

static void word_mend(const struct return_probes *probes, enum sample_abi abi, uint64_t place,
		      uint64_t *word)
{
	if (!((*word ^ probes->trampoline) & ADDRESS_MASK))
		*word = true_address(probes, reaches[abi], place) ?: *word;
}

void return_probes_undo(const struct return_probes *probes, enum sample_abi abi,
			struct user_state *user, struct span *segments, struct bytes *room)
{
	size_t word_size = user->arch->word_size, total = 0;

	if (!probes->trampoline)
		return;
	for (size_t i = 0; i < user->stack.count; i++)
		total += segments[i].size;
	room->count = 0;

	uint8_t *copy = array_extend(room, total);

	for (struct span *segment = segments; segment < segments + user->stack.count; segment++) {
		for (size_t at = 0; at < segment->size; at += word_size) {
			uint64_t word = 0;

			memcpy(&word, segment->data + at, word_size);
			word_mend(probes, abi, segment->address + at, &word);
			memcpy(copy + at, &word, word_size);
		}
		segment->data = take_replacing(copy, copy + segment->size);
	}

	/*
	 * Until it is saved, the address is in the link register, or on POWER also in r0.
	 */
	uint64_t *values = user->registers.value, place = values[user->arch->sp] - 1;

	if (abi == ABI_ARM64)
		word_mend(probes, abi, place, &values[ARM64_LINK_SLOT]);
	if (abi == ABI_PPC64LE) {
		word_mend(probes, abi, place + reaches[abi], &values[SLOT_EXTRA]);
		word_mend(probes, abi, place + reaches[abi], &values[0]);
	}
}
