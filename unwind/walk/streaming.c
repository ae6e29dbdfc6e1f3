#include "unwind/walk/streaming.h"

#include <sys/param.h>

#include "unwind/walk/loop.h"

/* Each scalable frame takes one more walk, provided that a wrong vector length fails at once. */
#define MAX_VECTOR_WALKS (2 * MAX_VECTOR_CHOICES)

static uint64_t walk_fingerprint(const struct walk *walk, enum unwind_status status)
{
	uint64_t hash = status;

	for (size_t i = 0; i < walk->count; i++)
		hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) +
		       walk->frames[i].address + (uintptr_t)walk->frames[i].owner;
	return hash;
}

enum unwind_status walk_with_both_vector_lengths(struct walk *walk)
{
	struct vector_choices *choices = walk->vector_choices;
	uint64_t survivor = 0, fingerprint = 0; /* of the first walk that was not refuted */
	size_t agreed = SIZE_MAX, walks = 0;
	bool has_survivor = false, has_more = true;
	enum unwind_status status;

	for (; has_more && walks < MAX_VECTOR_WALKS; walks++) {
		status = walk_stack(walk);
		if (!choices->count || status == UNWIND_OVER_BUDGET)
			break;
		if (!vector_choices_refuted(choices, &walk->input->stack, status, walk->count)) {
			if (!has_survivor) {
				survivor = choices->switches;
				fingerprint = walk_fingerprint(walk, status);
			} else if (fingerprint != walk_fingerprint(walk, status)) {
				unsigned int first_difference =
					__builtin_ctzll(survivor ^ choices->switches);

				agreed = MIN(agreed, choices->depths[first_difference]);
			}
			has_survivor = true;
		}
		has_more = vector_choices_advance(choices);
	}
	if (!choices->count)
		return status;
	if (has_more || !has_survivor) {
		walk->count = choices->depths[0];
		return status == UNWIND_OVER_BUDGET ? status : UNWIND_NO_VECTOR_LENGTH;
	}
	choices->switches = survivor;
	status = walk_stack(walk);
	if (agreed > walk->count)
		return status;
	walk->count = agreed;
	return UNWIND_NO_VECTOR_LENGTH;
}
