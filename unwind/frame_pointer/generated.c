#include "unwind/frame_pointer/generated.h"

#include "unwind/code/exit.h"

#define MAX_EXITS 8
#define MAX_REGISTER_USE_STEPS 256
#define MAX_TRAMPOLINE_INSTRUCTIONS 8
#define MAX_CALL_SIZE 7
#define MAX_PLAIN_RETURN_SIZE 3

/* Returns the distance from the stack pointer to the CFA, or 0 if @code is no trampoline. */
static int32_t frameless_size(const struct arch *arch, const struct span *code)
{
	struct instruction instruction;
	bool must_release = false;
	struct path path;
	struct row row;

	path_init(&path, code->address);
	/* With a link register, a trampoline has to save that register, and so builds a record. */
	for (int i = 0; !arch_has_link_register(arch) && i < MAX_TRAMPOLINE_INSTRUCTIONS; i++) {
		arch->instructions->decode(code, path.address, &instruction);
		/*
		 * If a call never returns, another function follows it. That one gives itself away
		 * by a push, or by a return that releases no frame.
		 */
		if (instruction.flow == FLOW_RETURN && must_release && !path.releasing)
			return 0;
		path.address += instruction.size;
		path_apply(&path, arch, &instruction);
		must_release |= instruction.flow == FLOW_CALL;
		if (path.store_count)
			return 0;
		if (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_CALL)
			continue;
		if (instruction.flow != FLOW_RETURN || !row_from_return(arch, &path, &row) ||
		    row.cfa.slot != arch->sp || row.rules[arch->fp].kind != RULE_SAME ||
		    row.rules[SLOT_PC].kind != RULE_AT_CFA ||
		    row.rules[SLOT_PC].offset != -arch->word_size)
			return 0;
		return row.cfa.offset;
	}
	return 0;
}

struct generated_exit *generated_exit_lookup(struct generated_cache *cache, uint64_t owner,
					     uint64_t pc)
{
	struct generated_exit *entry = &cache->exits[location_key_hash(
		(struct location_key){ pc, owner }, GENERATED_CACHE_BITS)];

	if (entry->owner != owner || entry->pc != pc)
		*entry = (struct generated_exit){ .owner = owner, .pc = pc };
	return entry;
}

static bool offset_of_rule(const struct rule *rule, int32_t *offset)
{
	*offset = rule->kind == RULE_SAME ? EXIT_UNSAVED : rule->offset;
	return rule->kind == RULE_SAME || rule->kind == RULE_AT_CFA;
}

/* Leaves @epilogue as it is if @row has none of the forms that it can hold. */
static void exit_from_row(const struct arch *arch, const struct row *row,
			  struct generated_exit *epilogue)
{
	struct generated_exit found = {
		.owner = epilogue->owner,
		.pc = epilogue->pc,
		.size = row->cfa.offset,
		.keeps_other_fp =
			arch->other_fp != SLOT_NONE && row->rules[arch->other_fp].kind == RULE_SAME,
	};

	if (row->cfa.kind != RULE_IS_REGISTER ||
	    !offset_of_rule(&row->rules[row->return_slot], &found.return_offset) ||
	    !offset_of_rule(&row->rules[arch->fp], &found.fp_offset))
		return;

	bool has_own_fp = row->cfa.slot == arch->fp && found.fp_offset != EXIT_UNSAVED;
	bool is_record = arch->frame_chain == FRAME_CHAIN_BACK ||
			 ((int64_t)found.size + found.fp_offset == 0 &&
			  (int64_t)found.size + found.return_offset == arch->word_size);

	if (row->cfa.slot == arch->sp)
		found.kind = EXIT_BY_SP;
	else if (has_own_fp && found.return_offset == EXIT_UNSAVED)
		found.kind = EXIT_LEAF_BY_FP;
	else if (has_own_fp && is_record)
		found.kind = EXIT_BY_RECORD;
	else
		return;
	*epilogue = found;
}

void generated_exit_row(const struct arch *arch, const struct generated_exit *epilogue,
			struct row *row)
{
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER,
				  epilogue->kind == EXIT_LEAF_BY_FP ? arch->fp : arch->sp,
				  .offset = epilogue->size };
	row->rules[row->return_slot] =
		epilogue->return_offset == EXIT_UNSAVED
			? (struct rule){ .kind = RULE_SAME }
			: (struct rule){ RULE_AT_CFA, .offset = epilogue->return_offset };
	if (epilogue->fp_offset != EXIT_UNSAVED)
		row->rules[arch->fp] = (struct rule){ RULE_AT_CFA, .offset = epilogue->fp_offset };
	if (arch->other_fp != SLOT_NONE && !epilogue->keeps_other_fp)
		row->rules[arch->other_fp].kind = RULE_UNDEFINED;
}

bool generated_frameless_row(const struct arch *arch, const struct span *code, struct row *row)
{
	struct generated_exit epilogue = { .size = frameless_size(arch, code),
					   .return_offset = -arch->word_size,
					   .fp_offset = EXIT_UNSAVED };

	if (epilogue.size)
		generated_exit_row(arch, &epilogue, row);
	return epilogue.size;
}

/*
 * x86 code can pop its return address into a register, as a JVM's interpreter does when it enters
 * and leaves a method. Before its next call it must then store that register, or jump to it.
 */
static uint16_t return_registers_find(struct search *search, const struct arch *arch,
				      const struct span *code, uint64_t pc)
{
	uint64_t used = 0;
	struct path start;

	path_init(&start, pc);
	search_start(search, arch, code, &start);
	for (int i = 0; i < MAX_REGISTER_USE_STEPS && search_next(search); i++) {
		const struct instruction *instruction = &search->instruction;
		uint64_t slots = instruction->jump_register;

		if (instruction->effect_count && instruction->effects[0].kind == EFFECT_STORE &&
		    instruction->effects[0].base == arch->sp)
			slots = SLOT_BIT(instruction->effects[0].slot);
		if (slots && slots < SLOT_BIT(SLOT_COUNT)) {
			struct value value = search->path.registers[__builtin_ctzll(slots)];

			if (value.kind == VALUE_SUM && !value.offset)
				used |= SLOT_BIT(value.base);
		}
		if (instruction->flow == FLOW_CALL)
			search_abandon(search);
	}
	return (uint16_t)used;
}

/*
 * A function that loops for ever, or is too large to search, still has an epilogue for exceptions.
 * This reads straight on to the next instruction that loads the frame pointer from the stack. It
 * gives up at one that saves the frame pointer, as that starts another function.
 */
static void unreached_exit_find(const struct arch *arch, const struct span *code,
				struct generated_exit *epilogue)
{
	int32_t released = 0; /* by the instruction before */

	for (uint64_t address = epilogue->pc; span_contains(code, address, 1);) {
		struct instruction instruction;
		int32_t moved = 0;

		arch->instructions->decode(code, address, &instruction);
		address += instruction.size ?: arch->instructions->alignment;
		for (size_t i = 0; i < instruction.effect_count; i++) {
			const struct effect *effect = &instruction.effects[i];
			int64_t offset = (int64_t)released + moved + effect->offset;

			/* An epilogue that starts from the frame pointer shows no size. */
			if (effect->slot == arch->sp && effect->base == arch->fp)
				return;
			if (effect->base != arch->sp || offset < -INT32_MAX / 2 ||
			    offset > INT32_MAX / 2)
				continue;
			if (effect->slot == arch->sp && effect->kind == EFFECT_SET)
				moved = (int32_t)(offset - released);
			if (effect->slot != arch->fp)
				continue;
			if (effect->kind == EFFECT_LOAD) {
				epilogue->kind = EXIT_UNREACHED;
				epilogue->size = (int32_t)offset + 2 * arch->word_size;
				epilogue->fp_offset = -2 * arch->word_size;
				epilogue->return_offset = -arch->word_size;
			}
			return;
		}
		released = moved;
	}
}

void generated_exit_find(struct analysis *analysis, const struct arch *arch,
			 const struct span *code, bool interrupted, struct generated_exit *epilogue)
{
	struct span from_pc = span_from(code, epilogue->pc);
	bool crossed_call;
	struct path start;
	struct row row;

	epilogue->kind = EXIT_NOT_FOUND;
	if (!code->size)
		return;
	if (generated_frameless_row(arch, &from_pc, &row)) {
		exit_from_row(arch, &row, epilogue);
		return;
	}
	path_init(&start, epilogue->pc);
	if (!interrupted)
		path_call(&start, arch, -1);
	search_start(&analysis->search, arch, code, &start);
	for (int i = 0; i < MAX_EXITS && row_from_next_exit(analysis, &row, &crossed_call); i++) {
		bool restores_fp = row.rules[arch->fp].kind != RULE_SAME;

		/*
		 * An interpreter pops an operand and jumps to its next handler. That is not a tail
		 * call.
		 */
		if (!restores_fp && analysis->search.instruction.flow == FLOW_COMPUTED)
			continue;
		/*
		 * Data may follow a call that never returns, and may decode as a bare return. So
		 * such a return is believed only if no other path restores the frame pointer.
		 */
		if (restores_fp || epilogue->kind == EXIT_NOT_FOUND)
			exit_from_row(arch, &row, epilogue);
		if (epilogue->kind != EXIT_NOT_FOUND && (restores_fp || !crossed_call))
			return;
	}
	if (epilogue->kind == EXIT_NOT_FOUND && arch->frame_chain == FRAME_CHAIN_RECORDS)
		unreached_exit_find(arch, code, epilogue);
	if (interrupted && !arch_has_link_register(arch))
		epilogue->return_registers =
			return_registers_find(&analysis->search, arch, code, epilogue->pc);
}

/* Returns the target of the call that ends at @pc, or 0 if it may be an indirect call. */
static uint64_t direct_callee(const struct arch *arch, const struct span *code, uint64_t pc)
{
	unsigned int step = arch->instructions->alignment;
	uint64_t callee = 0;

	for (unsigned int size = step; size <= MAX_CALL_SIZE; size += step) {
		struct instruction call;

		arch->instructions->decode(code, pc - size, &call);
		if (call.flow != FLOW_CALL || call.size != size)
			continue;
		if (!call.target)
			return 0;
		callee = call.target;
	}
	return callee;
}

/* Whether every path from @entry can be followed, and ends in a trap or a plain return. */
static bool only_returns(struct search *search, const struct arch *arch, const struct span *code,
			 uint64_t entry)
{
	size_t steps = 0, forks = 0, returns = 0;
	struct path path;

	path_init(&path, entry);
	search_start(search, arch, code, &path);
	while (search_next(search)) {
		const struct instruction *instruction = &search->instruction;

		forks += instruction->conditional;
		/* A longer FLOW_RETURN is a jump through the GOT. */
		if (++steps == SEARCH_MAX_INSTRUCTIONS || forks == SEARCH_MAX_PENDING ||
		    instruction->flow == FLOW_COMPUTED ||
		    !span_contains(code, search->path.address, 1) ||
		    (instruction->flow == FLOW_RETURN &&
		     (instruction->size > MAX_PLAIN_RETURN_SIZE || search->path.has_just_pushed)))
			return false;
		returns += instruction->flow == FLOW_RETURN;
	}
	return returns;
}

bool location_may_call_generated_code(struct generated_cache *cache, struct analysis *analysis,
				      const struct code_location *location)
{
	const struct arch *arch = location->module->arch;
	struct location_key key = { location->pc, location->module->id };
	struct cached_call *cached = &cache->callers[location_key_hash(key, GENERATED_CACHE_BITS)];

	/* With a link register, a return and a jump can be one instruction. */
	if (arch_has_link_register(arch))
		return true;
	if (!location_key_equal(cached->key, key)) {
		struct span code = module_segment(location->module, location_address(location));
		uint64_t callee = direct_callee(arch, &code, location->pc);

		cached->key = key;
		cached->may_reach_generated_code =
			!callee || !only_returns(&analysis->search, arch, &code, callee);
	}
	return cached->may_reach_generated_code;
}
