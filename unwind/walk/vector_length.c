#include "unwind/walk/vector_length.h"

/* gcc keeps the return address below the vectors, so a wrong size shows only in a later frame. */
#define MAX_FRAMES_BEFORE_FAILURE 2

bool vector_length_choose(struct vector_choices *choices, const struct row *row,
			  const struct frame_state *frame, struct registers *registers,
			  size_t depth)
{
	uint64_t current, cfa, other_cfa;

	if (!registers_get(registers, SLOT_EXTRA, &current) || !choices->ordinary) {
		registers_set(registers, SLOT_EXTRA, choices->streaming);
		return true;
	}
	if (row_cfa(row, frame, &cfa) != UNWIND_OK)
		return true;
	registers->value[SLOT_EXTRA] =
		current == choices->streaming ? choices->ordinary : choices->streaming;
	if (row_cfa(row, frame, &other_cfa) != UNWIND_OK || other_cfa == cfa) {
		registers->value[SLOT_EXTRA] = current;
		return true;
	}
	if (choices->count == MAX_VECTOR_CHOICES)
		return false;

	bool switches = choices->switches >> choices->count & 1;

	if (!switches)
		registers->value[SLOT_EXTRA] = current;
	choices->last_cfa = switches ? other_cfa : cfa;
	choices->depths[choices->count++] = depth;
	return true;
}

static bool is_above_stack(const struct stack *stack, uint64_t address)
{
	for (size_t i = 0; i < stack->count; i++) {
		if (address <= stack->segments[i].address + stack->segments[i].size)
			return false;
	}
	return true;
}

bool vector_choices_refuted(const struct vector_choices *choices, const struct stack *stack,
			    enum unwind_status status, size_t depth)
{
	if (!choices->count ||
	    depth > choices->depths[choices->count - 1] + MAX_FRAMES_BEFORE_FAILURE)
		return false;
	/*
	 * A word that is missing within the stack proves nothing, as its page may have been
	 * unreadable.
	 */
	return status == UNWIND_BAD_RETURN_ADDRESS || status == UNWIND_NO_PROGRESS ||
	       (status == UNWIND_STACK_NOT_CAPTURED && is_above_stack(stack, choices->last_cfa));
}

bool vector_choices_advance(struct vector_choices *choices)
{
	/*
	 * The order is depth first. The last choice that has not switched yet switches, and all
	 * later choices are reset.
	 */
	for (unsigned int i = choices->count; i--;) {
		uint64_t bit = UINT64_C(1) << i;

		if (!(choices->switches & bit)) {
			choices->switches = (choices->switches & (bit - 1)) | bit;
			return true;
		}
	}
	return false;
}
