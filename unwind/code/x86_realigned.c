/*
 * longjmp() and switches of context also load the stack pointer from a register and then return,
 * but not to their caller. So the path to the return counts only if another path shows that the
 * same instruction restores a copy of the function's own stack pointer.
 */
#include "unwind/code/x86_realigned.h"

#include <sys/param.h>

#include "unwind/code/exit.h"

/* Unrolled kernels take tens of kilobytes, and a stripped file does not say where they start. */
#define MAX_COPY_DISTANCE (128 << 10)
#define MAX_COPY_GUESSES 4
#define MAX_REUSE_DISTANCE (16 << 10)

/* An instruction that sets the stack pointer from the register in @slot. */
struct restore {
	uint64_t address;
	unsigned int slot;
};

/* Returns the other register from which @instruction sets @slot, or SLOT_NONE. */
static unsigned int source_of(const struct instruction *instruction, unsigned int slot)
{
	const struct effect *effect = &instruction->effects[0];

	return instruction->effect_count == 1 && effect->kind == EFFECT_SET &&
			       effect->slot == slot && effect->base != slot
		       ? effect->base
		       : SLOT_NONE;
}

/* Finds a restore from a register that still has the value which it had at @start. */
static bool restore_find(struct search *search, const struct arch *arch, const struct span *code,
			 const struct path *start, struct restore *restore)
{
	search_start(search, arch, code, start);
	while (search_next(search)) {
		unsigned int slot = source_of(&search->instruction, arch->sp);

		if (slot < SLOT_COUNT &&
		    value_equal(search->path.registers[slot], value_sum(slot, 0))) {
			*restore = (struct restore){ search->path.address, slot };
			return true;
		}
	}
	return false;
}

/* Whether the instruction at @address is a mov or a lea from the stack pointer to @slot. */
static bool copies_stack_pointer(const struct arch *arch, const struct span *code, uint64_t address,
				 unsigned int slot)
{
	size_t prefix_size = arch->word_size == 8; /* REX */
	uint8_t opcode = code->data[address + prefix_size - code->address];
	struct instruction instruction;

	if (opcode != 0x89 && opcode != 0x8b && opcode != 0x8d)
		return false;
	arch->instructions->decode(code, address, &instruction);
	return source_of(&instruction, slot) == arch->sp;
}

/* Whether the copy that is made at @address lasts until @restore. */
static bool copy_is_restored(struct search *search, const struct arch *arch,
			     const struct span *code, uint64_t address, struct restore restore)
{
	struct path start;

	path_init(&start, address);
	search_start(search, arch, code, &start);
	while (search_next(search)) {
		struct value copy = search->path.registers[restore.slot];

		if (search->path.address == restore.address)
			return copy.kind == VALUE_SUM && copy.base == arch->sp;
	}
	return false;
}

static bool restores_own_stack(struct search *search, const struct code_location *location,
			       const struct span *code, struct restore restore)
{
	const struct arch *arch = location->module->arch;
	unsigned int guesses = 0;

	for (uint64_t distance = 2; distance <= MAX_COPY_DISTANCE && guesses < MAX_COPY_GUESSES &&
				    span_contains(code, location->pc - distance, 2);
	     distance++) {
		if (!copies_stack_pointer(arch, code, location->pc - distance, restore.slot))
			continue;
		if (copy_is_restored(search, arch, code, location->pc - distance, restore))
			return true;
		guesses++;
	}
	return false;
}

bool x86_realigned_row(struct analysis *analysis, const struct code_location *location,
		       struct row *row)
{
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location_address(location));
	struct restore restore;
	struct path start;
	bool crossed_call;

	path_at_location(location, &code, &start);
	if (!restore_find(&analysis->search, arch, &code, &start, &restore) ||
	    !restores_own_stack(&analysis->search, location, &code, restore))
		return false;
	start.frame_register = restore.slot;
	if (!row_from_exit(analysis, arch, &code, &start, row, &crossed_call) ||
	    row->cfa.slot != restore.slot)
		return false;
	if (location->interrupted)
		analysis->kept_rows[analysis->kept_count++ % ANALYSIS_KEPT_ROWS] =
			(struct kept_row){ location->pc, location->module->id, *row };
	return true;
}

static bool keeps_frame(const struct arch *arch, const struct span *code, uint64_t from,
			uint64_t to, const struct row *row)
{
	struct instruction instruction;

	for (; from < to; from += instruction.size) {
		arch->instructions->decode(code, from, &instruction);
		if (instruction.flow != FLOW_NEXT && !instruction.conditional)
			return false;
		for (size_t i = 0; i < instruction.effect_count; i++) {
			unsigned int slot = instruction.effects[i].slot;

			if (slot == row->cfa.slot || slot == arch->sp ||
			    (slot == arch->fp && row->rules[slot].kind != RULE_AT_CFA))
				return false;
		}
	}
	return from == to;
}

bool x86_realigned_row_nearby(const struct analysis *analysis, const struct code_location *location,
			      struct row *row)
{
	const struct kept_row *nearest[2] = { NULL, NULL }; /* before and after */
	uint64_t pc = location->pc, distances[2] = { MAX_REUSE_DISTANCE, MAX_REUSE_DISTANCE };

	for (size_t i = 0; i < MIN(analysis->kept_count, ANALYSIS_KEPT_ROWS); i++) {
		const struct kept_row *kept = &analysis->kept_rows[i];
		uint64_t distance = MAX(kept->pc, pc) - MIN(kept->pc, pc);
		bool is_after = kept->pc > pc;

		if (kept->module_id == location->module->id && distance < distances[is_after]) {
			nearest[is_after] = kept;
			distances[is_after] = distance;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(nearest) && location->interrupted; i++) {
		if (!nearest[i])
			continue;

		struct span code = module_segment(location->module, pc);

		if (keeps_frame(location->module->arch, &code, MIN(nearest[i]->pc, pc),
				MAX(nearest[i]->pc, pc), &nearest[i]->row)) {
			*row = nearest[i]->row;
			return true;
		}
	}
	return false;
}
