/* Each step here has the same effect as step() of loop.c, and tests compare whole walks. */
#include "unwind/walk/plain_steps.h"

#define WORD_SIZE sizeof(uint64_t)

static bool is_plain(const struct short_rule *rule)
{
	return rule && rule->kind <= SHORT_RULE_FROM_FP && !rule->inferred &&
	       !rule->requires_frame_pointer && rule->return_offset != SHORT_RULE_UNSAVED;
}

static inline bool word_read(struct span segment, uint64_t address, uint64_t *word)
{
	if (!span_contains(&segment, address, WORD_SIZE))
		return false;
	memcpy(word, segment.data + (address - segment.address), WORD_SIZE);
	return true;
}

static struct span segment_around(const struct stack *stack, uint64_t address)
{
	for (size_t i = 0; i < stack->count; i++) {
		if (span_contains(&stack->segments[i], address, WORD_SIZE))
			return stack->segments[i];
	}
	return (struct span){ 0 };
}

static bool may_start(const struct walk *walk)
{
	const struct module *module = walk->region.module;

	return walk->use_short_rules && !walk->interrupted && !walk->pc_is_unverified &&
	       !walk->sp_is_lower_bound && !walk->is_on_haskell_stack && module &&
	       module->arch == walk->arch && walk->arch->word_size == WORD_SIZE;
}

void plain_steps(struct walk *walk, size_t limit)
{
	if (!may_start(walk))
		return;

	const struct unwind_input *input = walk->input;
	const struct arch *arch = walk->arch;
	const struct code_region region = walk->region;
	const struct function_range managed =
		input->walk_managed ? region.module->managed : (struct function_range){ 0 };
	struct registers *registers = &walk->registers;
	uint64_t return_address = registers->value[SLOT_PC], sp = registers->value[arch->sp];
	uint64_t fp = registers->value[arch->fp];
	bool knows_fp = registers->known & SLOT_BIT(arch->fp);
	const struct span segment = segment_around(&input->stack, sp);
	size_t count = walk->count;

	if (!(registers->known & SLOT_BIT(arch->sp)))
		return;
	for (; count < limit; count++) {
		uint64_t pc = return_address & walk->code_address_mask;
		uint64_t address = lookup_address(arch, pc, false);

		if (address - region.start >= region.end - region.start ||
		    may_precede_trampoline(address) || may_be_thread_start(input, sp) ||
		    function_range_holds(&managed, address - region.bias))
			break;

		const struct short_rule *rule = rule_cache_find_at(
			walk->cache,
			&(struct code_location){ region.module, pc - region.bias, false }, sp);

		if (!is_plain(rule) || (rule->kind == SHORT_RULE_FROM_FP && !knows_fp))
			break;

		uint64_t cfa = ((rule->kind == SHORT_RULE_FROM_SP ? sp : fp) + rule->cfa_offset) &
			       ~arch->tag_mask;
		bool restores_fp = rule->fp_offset != SHORT_RULE_UNSAVED;
		uint64_t caller;

		if (cfa <= sp || cfa + rule->return_offset == input->process_origin ||
		    !word_read(segment, cfa + rule->return_offset, &caller) ||
		    (restores_fp && !word_read(segment, cfa + rule->fp_offset, &fp)))
			break;
		if (input->stack_pointers)
			input->stack_pointers[count] = sp;
		walk->frames[count] =
			(struct frame){ address - region.bias, region.owner, FRAME_NATIVE };
		knows_fp |= restores_fp;
		return_address = caller;
		sp = cfa;
	}
	if (count == walk->count)
		return;
	walk->count = count;
	walk->forgot_registers = true;
	registers->known &= walk->kept_by_short_rules;
	if (knows_fp)
		registers_set(registers, arch->fp, fp);
	registers_set(registers, arch->sp, sp);
	registers_set(registers, SLOT_PC, return_address);
}
