#include "unwind/code/exit.h"

#define MAX_CALLEE_PROOFS 4
#define MAX_REWIND 48 /* instructions */

/* The rule that gives @slot this @value, in a row whose CFA is set. */
static struct rule rule_from_value(const struct row *row, unsigned int slot, struct value value)
{
	int32_t from_cfa;

	if (value_equal(value, value_sum(slot, 0)))
		return (struct rule){ .kind = RULE_SAME };
	if (value.kind == VALUE_LOADED && row->cfa.kind == RULE_IS_REGISTER &&
	    value.base == row->cfa.slot &&
	    !__builtin_sub_overflow(value.offset, row->cfa.offset, &from_cfa))
		return (struct rule){ RULE_AT_CFA, .offset = from_cfa };
	if ((value.kind == VALUE_LOADED || value.kind == VALUE_SUM) && value.base != SLOT_NONE)
		return (struct rule){ value.kind == VALUE_LOADED ? RULE_AT_REGISTER
								 : RULE_IS_REGISTER,
				      value.base, .offset = value.offset };
	return (struct rule){ .kind = RULE_UNDEFINED };
}

bool row_from_return(const struct arch *arch, const struct path *path, struct row *row)
{
	struct value sp = path->registers[arch->sp], pc = path->registers[SLOT_PC];

	/*
	 * V8 takes down some frame records by the stack pointer, which its callees have moved by
	 * popping their arguments. The frame pointer is the reliable base there.
	 */
	if (!arch_has_link_register(arch) && sp.kind == VALUE_SUM && sp.base == arch->sp &&
	    value_equal(path->registers[arch->fp], (struct value){ VALUE_LOADED, arch->fp, 0 })) {
		sp = value_sum(arch->fp, 2 * arch->word_size);
		pc = (struct value){ VALUE_LOADED, arch->fp, arch->word_size };
	}

	bool is_saved = pc.kind == VALUE_LOADED && (pc.base != arch->sp || pc.offset >= 0);
	bool is_live = pc.kind == VALUE_SUM && !pc.offset && pc.base < SLOT_PC;

	/*
	 * The path has run past a call that never returns, into another function. The supposed
	 * return address is a register that this other function saved.
	 */
	if (is_live && path->crossed_call && !arch_has_link_register(arch))
		return false;

	if (!is_saved && !is_live)
		return false;
	/* V8 drops a computed number of arguments, which are the caller's, before it returns. */
	if (sp.kind != VALUE_SUM && is_saved && !arch_has_link_register(arch) &&
	    pc.offset < INT32_MAX / 2)
		sp = value_sum(pc.base, pc.offset + arch->word_size);
	/* An APCS frame holds its caller's stack pointer, in the word below the return address. */
	bool is_apcs = sp.kind == VALUE_LOADED && is_saved && arch->has_apcs_frames &&
		       sp.base == pc.base && sp.offset + (int64_t)arch->word_size == pc.offset;

	if ((sp.kind != VALUE_SUM && !is_apcs) || sp.base == SLOT_NONE ||
	    (sp.base == arch->sp && sp.offset < 0))
		return false;

	inferred_row_init(row, arch);
	row->cfa = (struct rule){ is_apcs ? RULE_AT_REGISTER : RULE_IS_REGISTER, sp.base,
				  .offset = sp.offset };
	row->rules[row->return_slot] = rule_from_value(row, row->return_slot, pc);
	row->rules[arch->fp] = rule_from_value(row, arch->fp, path->registers[arch->fp]);
	for (uint64_t slots = arch->link_copies; slots; slots &= slots - 1) {
		unsigned int slot = __builtin_ctzll(slots);

		if (value_equal(path->registers[slot], value_sum(slot, 0)))
			row->rules[slot].kind = RULE_SAME;
	}
	if (arch->other_fp != SLOT_NONE)
		row->rules[arch->other_fp] =
			rule_from_value(row, arch->other_fp, path->registers[arch->other_fp]);
	return true;
}

/* Whether some path from @address reaches a plain return without making a call. */
static bool surely_returns(struct search *search, const struct arch *arch, const struct span *code,
			   uint64_t address)
{
	struct path start;

	path_init(&start, address);
	search_start(search, arch, code, &start);
	while (search_next(search) && !search->path.crossed_call) {
		/* A longer FLOW_RETURN is a jump through the GOT, to unknown code. */
		if (search->instruction.flow == FLOW_RETURN && search->instruction.size <= 3)
			return true;
	}
	return false;
}

/* A path that has run a prologue must return to the address that the prologue saved. */
static bool forgets_saved_link(const struct arch *arch, const struct path *path)
{
	const struct value *saved =
		arch_has_link_register(arch) ? path_find_saved(path, arch->link) : NULL;

	return saved && saved->base == arch->sp && saved->offset < 0 &&
	       !value_equal(path->registers[SLOT_PC], value_sum(arch->link, 0));
}

/*
 * Removes the mark of path_call() from @value. The mark only rules out return addresses: a saved
 * register in that word is as valid as any other.
 */
static struct value value_unmarked(const struct path *path, struct value value)
{
	struct value place = value;
	size_t count = 0;

	for (size_t i = 0; value.kind == VALUE_UNDER_CALL && i < path->store_count; i++) {
		if (value_equal(path->stores[i].value, value)) {
			place = path->stores[i].address;
			count++;
		}
	}
	return count == 1 && place.offset >= 0
		       ? (struct value){ VALUE_LOADED, place.base, place.offset }
		       : value;
}

void path_at_location(const struct code_location *location, const struct span *code,
		      struct path *path)
{
	const struct arch *arch = location->module->arch;
	struct instruction call;

	path_init(path, location->pc);
	if (location->interrupted)
		return;
	/* Only x86 needs the callee, and there a direct call takes five bytes. */
	arch->instructions->decode(code, location->pc - 5, &call);
	path_call(path, arch,
		  !arch_has_link_register(arch) && call.flow == FLOW_CALL && call.size == 5 &&
				  call.target
			  ? (int32_t)(call.target - code->address)
			  : -1);
}

bool path_rewind(const struct code_location *location, const struct span *code, struct path *path)
{
	const struct arch *arch = location->module->arch;

	for (int i = 0; i < MAX_REWIND && arch_has_link_register(arch); i++) {
		uint64_t address = instruction_previous(arch->instructions, code, path->address);
		struct instruction instruction;

		arch->instructions->decode(code, address, &instruction);

		bool runs_on = instruction.flow == FLOW_NEXT || instruction.conditional ||
			       (!i && !location->interrupted);

		if (!runs_on || address + instruction.size != path->address ||
		    instruction_is_data(arch->instructions, code, (address & ~UINT64_C(2))))
			break;
		if (instruction_writes(&instruction, arch->sp) && instruction.flow == FLOW_NEXT) {
			struct path alone;

			path_init(&alone, address);
			path_apply(&alone, arch, &instruction);
			path->releasing = location->interrupted && !instruction.conditional &&
					  alone.releasing &&
					  alone.registers[arch->sp].base == arch->sp;
			return true;
		}
		for (size_t n = 0; n < instruction.effect_count && instruction.flow == FLOW_NEXT;
		     n++) {
			if (instruction.effects[n].kind != EFFECT_STORE)
				path_forget(path, instruction.effects[n].slot);
		}
		path->address = address;
	}
	return false;
}

bool row_from_next_exit(struct analysis *analysis, struct row *row, bool *crossed_call)
{
	struct search *search = &analysis->search;
	const struct arch *arch = search->arch;
	const struct span *code = &search->code;
	unsigned int proofs = 0;
	struct path path;

	while (search_next(search)) {
		enum flow flow = search->instruction.flow;

		/* A switch happens within a frame; a jump just after an epilogue is a tail call. */
		if (flow != FLOW_RETURN && !(flow == FLOW_COMPUTED && search->path.releasing))
			continue;
		path = search->path;
		path_apply(&path, arch, &search->instruction);

		struct value *pc = &path.registers[SLOT_PC], sp = path.registers[arch->sp];

		/*
		 * gcc may call a known leaf without aligning the stack, and so without a frame. The
		 * marked word is then the true return address.
		 */
		if (pc->kind == VALUE_UNDER_CALL && pc->offset >= 0 &&
		    proofs++ < MAX_CALLEE_PROOFS &&
		    surely_returns(&analysis->callee_search, arch, code,
				   code->address + pc->offset))
			*pc = (struct value){ VALUE_LOADED, sp.base, sp.offset - arch->word_size };
		path.registers[arch->fp] = value_unmarked(&path, path.registers[arch->fp]);
		*crossed_call = path.crossed_call;
		if (!forgets_saved_link(arch, &path) && row_from_return(arch, &path, row))
			return true;
	}
	return false;
}

bool row_from_exit(struct analysis *analysis, const struct arch *arch, const struct span *code,
		   const struct path *start, struct row *row, bool *crossed_call)
{
	search_start(&analysis->search, arch, code, start);
	return row_from_next_exit(analysis, row, crossed_call);
}
