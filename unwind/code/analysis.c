#include "unwind/code/analysis.h"

#include "unwind/code/exit.h"

#define ENTRY_CODE_MAX_INSTRUCTIONS 64
#define MAX_ENTRY_GUESSES 4

void inferred_row_init(struct row *row, const struct arch *arch)
{
	*row = (struct row){
		.return_slot = arch->link == SLOT_NONE ? SLOT_PC : arch->link,
		.inferred = true,
	};
	for (unsigned int slot = 0; slot < arch->general_count; slot++) {
		if (slot != arch->sp && slot != arch->fp && slot != arch->other_fp)
			row->rules[slot].kind = RULE_UNDEFINED;
	}
}

/*
 * Whether @slot serves as the frame pointer on a path from the entry. The epilogue is known to
 * restore the stack pointer from @epilogue_base, which may be SLOT_NONE.
 */
static bool is_frame_pointer(const struct arch *arch, const struct path *path, unsigned int slot,
			     unsigned int epilogue_base)
{
	const struct value *saved = slot == SLOT_NONE ? NULL : path_find_saved(path, slot);

	if (!saved || path->registers[slot].kind != VALUE_SUM ||
	    path->registers[slot].base != arch->sp)
		return false;
	/* A pointer to a local could be overwritten unnoticed; one to its own saved value is not.
	 */
	if (value_equal(*saved, path->registers[slot]))
		return true;
	/* It could also walk along an array, so it needs some other sign of its role. */
	return arch->instructions->reports_all_writes &&
	       (slot == epilogue_base || path->registers[arch->sp].kind != VALUE_SUM);
}

/* @pushed is the distance from the stack pointer at the entry to the CFA. */
static struct rule rule_from_entry(const struct arch *arch, const struct path *path,
				   unsigned int slot, int32_t pushed)
{
	struct value sp = path->registers[arch->sp];
	bool intact = value_equal(path->registers[slot], value_sum(slot, 0));
	const struct value *saved = path_find_saved(path, slot);
	bool released = saved && sp.kind == VALUE_SUM && saved->offset < sp.offset;

	if (saved && saved->base == arch->sp && !(intact && released))
		return (struct rule){ RULE_AT_CFA, .offset = saved->offset - pushed };
	for (unsigned int holder = 0; !intact && slot == arch->link && holder < SLOT_EXTRA;
	     holder++) {
		if (value_equal(path->registers[holder], value_sum(slot, 0)))
			return (struct rule){ .kind = RULE_IS_REGISTER, .slot = holder };
	}
	return (struct rule){ .kind = intact ? RULE_SAME : RULE_UNDEFINED };
}

/* The row where @path, which started at the function's entry, stands. */
static bool row_from_path(const struct arch *arch, const struct path *path,
			  unsigned int epilogue_base, struct row *row)
{
	int32_t pushed = arch->link == SLOT_NONE ? arch->word_size : 0;
	/* Prefer a frame pointer: another path may have moved the stack pointer by alloca(). */
	unsigned int base = is_frame_pointer(arch, path, arch->fp, epilogue_base) ? arch->fp
			    : is_frame_pointer(arch, path, arch->other_fp, epilogue_base)
				    ? arch->other_fp
				    : arch->sp;
	struct value anchor = path->registers[base];

	if (anchor.kind != VALUE_SUM || anchor.base != arch->sp || anchor.offset > 0 ||
	    anchor.offset < -INT32_MAX / 2)
		return false;

	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER, base, .offset = pushed - anchor.offset };
	row->rules[arch->fp] = rule_from_entry(arch, path, arch->fp, pushed);
	if (arch->other_fp != SLOT_NONE)
		row->rules[arch->other_fp] = rule_from_entry(arch, path, arch->other_fp, pushed);
	row->rules[row->return_slot] = pushed ? (struct rule){ RULE_AT_CFA, .offset = -pushed }
					      : rule_from_entry(arch, path, arch->link, 0);
	return row->rules[row->return_slot].kind != RULE_UNDEFINED;
}

/* However far alloca() has moved the stack pointer, it has moved the back chain with it. */
static bool row_past_alloca(const struct arch *arch, const struct path *path, struct row *row)
{
	if (arch->frame_chain != FRAME_CHAIN_BACK ||
	    path->registers[arch->sp].kind != VALUE_UNKNOWN)
		return false;
	/* longjmp loses it too, but saves no register to keep its old value in: r31, or r30. */
	if (!path_find_saved(path, arch->fp) && !path_find_saved(path, arch->fp - 1))
		return false;
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ .kind = RULE_AT_REGISTER, .slot = arch->sp };
	row->rules[arch->fp].kind = RULE_UNDEFINED;
	row->rules[arch->link] = rule_from_entry(arch, path, arch->link, 0);
	return row->rules[arch->link].kind != RULE_UNDEFINED;
}

static int32_t frame_depth(const struct arch *arch, const struct path *path)
{
	struct value sp = path->registers[arch->sp];

	return sp.kind == VALUE_SUM && sp.offset > INT32_MIN ? -sp.offset : INT32_MAX;
}

enum arrival {
	NOT_REACHED,
	REACHED_BY_SWITCH,
	REACHED
};

/*
 * Runs from the entry to the site. If only a computed jump can lead there, the site has the frame
 * that such a jump has, unless it is in an epilogue.
 */
static enum arrival path_from_entry(struct search *search, const struct code_location *site,
				    const struct span *code, const struct function_range *function,
				    struct path *path)
{
	const struct arch *arch = site->module->arch;
	enum arrival arrival = NOT_REACHED;

	path_init(path, function->start);
	search_start(search, arch, code, path);
	while (search_next(search)) {
		const struct path *at = &search->path;
		const struct instruction *instruction = &search->instruction;
		bool is_site = site->interrupted ? at->address == site->pc
						 : at->address + instruction->size == site->pc &&
							   instruction->flow == FLOW_CALL;

		if (is_site) {
			*path = *at;
			return REACHED;
		}
		if (at->address < function->start || at->address >= function->end) {
			search_abandon(search);
		} else if (instruction->flow == FLOW_COMPUTED &&
			   (arrival == NOT_REACHED ||
			    frame_depth(arch, at) > frame_depth(arch, path))) {
			*path = *at;
			arrival = REACHED_BY_SWITCH;
		}
	}
	return arrival;
}

bool analysis_row_from_entry(struct analysis *analysis, const struct code_location *site,
			     const struct function_range *function, struct row *row)
{
	struct span code = module_segment(site->module, location_address(site));
	struct path path;

	return path_from_entry(&analysis->search, site, &code, function, &path) == REACHED &&
	       row_from_path(site->module->arch, &path, SLOT_NONE, row);
}

/*
 * A push after a call can be the next call's argument, or a new function's start. The stack is
 * aligned at both calls, so only a new function makes a frame whose size is aligned too.
 */
static bool starts_with_arguments(const struct code_location *site, const struct span *code,
				  uint64_t start, const struct row *row)
{
	const struct arch *arch = site->module->arch;

	return arch->link == SLOT_NONE && row->cfa.slot == arch->sp && row->cfa.offset % 16 &&
	       arch->instructions->follows_call(code, start);
}

/* For a function that has neither a symbol nor a return, such as the one that calls main(). */
static bool row_from_guessed_entry(struct analysis *analysis, const struct code_location *site,
				   const struct span *code, struct row *row)
{
	const struct arch *arch = site->module->arch;
	const struct instruction_set *instructions = arch->instructions;
	unsigned int guesses = 0;

	if (!instructions->looks_like_entry || (site->interrupted && arch->link == SLOT_NONE))
		return false;
	for (uint64_t distance = site->interrupted ? 0 : instructions->alignment;
	     distance <= ANALYSIS_MAX_ENTRY_DISTANCE && guesses < MAX_ENTRY_GUESSES;
	     distance += instructions->alignment) {
		struct function_range function = { site->pc - distance,
						   site->pc + ANALYSIS_MAX_ENTRY_DISTANCE, false };
		struct path path;

		if (!instructions->looks_like_entry(code, function.start) ||
		    instruction_is_data(arch->instructions, code, function.start & ~UINT64_C(2)))
			continue;
		guesses++;
		if (path_from_entry(&analysis->search, site, code, &function, &path) != REACHED ||
		    !row_from_path(arch, &path, SLOT_NONE, row) ||
		    starts_with_arguments(site, code, function.start, row))
			continue;
		/* A leaf has no prologue to be found, and may follow a call that does not return.
		 */
		return !site->interrupted || !path.crossed_call ||
		       analysis_frame_is_whole(analysis, site, row->cfa.slot);
	}
	return false;
}

static bool frame_is_conditional(const struct code_location *site, const struct span *code)
{
	const struct instruction_set *instructions = site->module->arch->instructions;

	return site->interrupted && instructions->frame_is_conditional &&
	       instructions->frame_is_conditional(code, site->pc);
}

enum unwind_status analysis_find_row(struct analysis *analysis, const struct code_location *site,
				     const struct function_range *known, struct row *row)
{
	struct module *module = site->module;
	const struct arch *arch = module->arch;
	struct span code = module_segment(module, location_address(site));
	struct function_range function;
	struct path path;

	if (frame_is_conditional(site, &code))
		return UNWIND_NO_INFO;

	path_at_site(site, &code, &path);

	bool crossed_call, exits = (site->interrupted ||
				    !instruction_is_data(arch->instructions, &code, site->pc)) &&
				   row_from_exit(analysis, arch, &code, &path, row, &crossed_call);

	if (exits && !crossed_call)
		return UNWIND_OK;

	bool may_be_epilogue = !exits && path_rewind(site, &code, &path) && site->interrupted;

	if (!exits && (path.address != site->pc || path.releasing))
		exits = row_from_exit(analysis, arch, &code, &path, row, &crossed_call);

	if (known)
		function = *known;
	else if (!module->find_function ||
		 !module->find_function(module, location_address(site), &function))
		return exits || row_from_guessed_entry(analysis, site, &code, row) ? UNWIND_OK
										   : UNWIND_NO_INFO;

	/* V8 jumps to builtins that take down a frame which they did not build. */
	if (exits && module->arch->link == SLOT_NONE && row->cfa.slot == module->arch->fp &&
	    analysis->search.path.address - function.start < function.end - function.start &&
	    function.has_size)
		return UNWIND_OK;

	enum arrival arrival = path_from_entry(&analysis->search, site, &code, &function, &path);
	struct row from_entry;

	if ((arrival == REACHED ||
	     (arrival == REACHED_BY_SWITCH && !exits && !may_be_epilogue && function.has_size)) &&
	    row_from_path(arch, &path, exits ? row->cfa.slot : SLOT_NONE, &from_entry)) {
		*row = from_entry;
		return UNWIND_OK;
	}
	if (!exits && arrival == REACHED && row_past_alloca(arch, &path, row))
		return UNWIND_OK;
	return exits ? UNWIND_OK : UNWIND_NO_INFO;
}

bool analysis_frame_is_whole(struct analysis *analysis, const struct code_location *site,
			     unsigned int cfa_base)
{
	const struct arch *arch = site->module->arch;
	struct span code = module_segment(site->module, location_address(site));
	struct search *search = &analysis->search;
	struct path start;

	if (frame_is_conditional(site, &code))
		return false;
	path_init(&start, site->pc);
	search_start(search, arch, &code, &start);
	while (search_next(search)) {
		if (search->instruction.flow == FLOW_CALL)
			return true;
		if (instruction_writes(&search->instruction, arch->sp) ||
		    instruction_writes(&search->instruction, cfa_base))
			search_abandon(search);
	}
	return false;
}

/*
 * @instruction follows a call in entry code. On the architectures with a link register, glibc ends
 * that code by calling abort(), in case main's caller returns.
 */
static bool is_call_of_abort(const struct module *module, const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL && module->arch->link != SLOT_NONE;
}

bool location_is_entry_code(const struct code_location *site)
{
	const struct module *module = site->module;
	struct span code = module_segment(module, module->entry);
	uint64_t address = module->entry, next_function = UINT64_MAX;
	bool follows_call = false;

	for (int i = 0; i < ENTRY_CODE_MAX_INSTRUCTIONS && address && address <= site->pc &&
			address < next_function;
	     i++) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		if (site->interrupted && address == site->pc)
			return true;
		address += instruction.size;
		if (instruction.flow == FLOW_CALL && !site->interrupted && address == site->pc)
			return true;
		if (follows_call && is_call_of_abort(module, &instruction))
			break;
		follows_call = instruction.flow == FLOW_CALL;
		/* musl's calls the function that follows it, and does not expect it back. */
		if (instruction.flow == FLOW_CALL && instruction.target >= address &&
		    instruction.target < next_function)
			next_function = instruction.target;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL &&
		    !instruction.conditional)
			break;
	}
	return false;
}

uint64_t entry_code_end(const struct module *module)
{
	struct span code = module_segment(module, module->entry);
	uint64_t address = module->entry;
	bool follows_call = false;

	for (int i = 0; i < ENTRY_CODE_MAX_INSTRUCTIONS; i++) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (follows_call &&
		    (instruction.flow == FLOW_STOP || is_call_of_abort(module, &instruction)))
			return address;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL)
			break;
		follows_call = instruction.flow == FLOW_CALL;
	}
	return 0;
}
