#include "unwind/code/analysis.h"

#include "unwind/code/exit.h"
#include "unwind/code/x86_realigned.h"

#define MAX_ENTRY_GUESSES 4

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
	/*
	 * A register that points to its own saved value is surely a frame pointer. One that points
	 * to a local could be overwritten without the decoder noticing.
	 */
	if (value_equal(*saved, path->registers[slot]))
		return true;
	/* The register could also be stepping through an array, so more evidence is needed. */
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

/* Gives the row at the current address of @path, which started at the function's entry. */
static bool row_from_path(const struct arch *arch, const struct path *path,
			  unsigned int epilogue_base, struct row *row)
{
	int32_t pushed = arch_has_link_register(arch) ? 0 : arch->word_size;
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

/* alloca() moves the back chain along with the stack pointer, so the chain gives the CFA. */
static bool row_past_alloca(const struct arch *arch, const struct path *path, struct row *row)
{
	if (!arch->keeps_back_chain || path->registers[arch->sp].kind != VALUE_UNKNOWN ||
	    !arch->keeps_back_chain(path))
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
 * Runs from the function's entry to @location. If only a computed jump can lead there, the location
 * has the same frame as that jump, unless it is in an epilogue.
 */
static enum arrival path_from_entry(struct search *search, const struct code_location *location,
				    const struct span *code, const struct function_range *function,
				    struct path *path)
{
	const struct arch *arch = location->module->arch;
	enum arrival arrival = NOT_REACHED;

	path_init(path, function->start);
	search_start(search, arch, code, path);
	while (search_next(search)) {
		const struct path *at = &search->path;
		const struct instruction *instruction = &search->instruction;
		bool is_location = location->interrupted
					   ? at->address == location->pc
					   : at->address + instruction->size == location->pc &&
						     instruction->flow == FLOW_CALL;

		if (is_location) {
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

bool analysis_row_from_entry(struct analysis *analysis, const struct code_location *location,
			     const struct function_range *function, struct row *row)
{
	struct span code = module_segment(location->module, location_address(location));
	struct path path;

	return path_from_entry(&analysis->search, location, &code, function, &path) == REACHED &&
	       row_from_path(location->module->arch, &path, SLOT_NONE, row);
}

/*
 * A push after a call can be an argument of the next call, or the start of a new function. The
 * stack is aligned at every call, so only a new function gives a frame whose size is aligned.
 */
static bool starts_with_arguments(const struct code_location *location, const struct span *code,
				  uint64_t start, const struct row *row)
{
	const struct arch *arch = location->module->arch;

	return !arch_has_link_register(arch) && row->cfa.slot == arch->sp && row->cfa.offset % 16 &&
	       arch->instructions->follows_call(code, start);
}

/* Handles a function that has no symbol and never returns, such as the caller of main(). */
static bool row_from_guessed_entry(struct analysis *analysis, const struct code_location *location,
				   const struct span *code, struct row *row)
{
	const struct arch *arch = location->module->arch;
	const struct instruction_set *instructions = arch->instructions;
	unsigned int guesses = 0;

	if (!instructions->looks_like_entry ||
	    (location->interrupted && !arch_has_link_register(arch)))
		return false;
	for (uint64_t distance = location->interrupted ? 0 : instructions->alignment;
	     distance <= ANALYSIS_MAX_ENTRY_DISTANCE && guesses < MAX_ENTRY_GUESSES;
	     distance += instructions->alignment) {
		struct function_range function = { location->pc - distance,
						   location->pc + ANALYSIS_MAX_ENTRY_DISTANCE,
						   false };
		struct path path;

		if (!instructions->looks_like_entry(code, function.start) ||
		    instruction_is_data(arch->instructions, code, function.start & ~UINT64_C(2)))
			continue;
		guesses++;
		if (path_from_entry(&analysis->search, location, code, &function, &path) !=
			    REACHED ||
		    !row_from_path(arch, &path, SLOT_NONE, row) ||
		    starts_with_arguments(location, code, function.start, row))
			continue;
		/*
		 * A leaf function has no prologue to find. If it follows a call that never returns,
		 * the guessed entry is that of the previous function.
		 */
		return !location->interrupted || !path.crossed_call ||
		       analysis_frame_is_complete(analysis, location, row->cfa.slot);
	}
	return false;
}

static bool frame_is_conditional(const struct code_location *location, const struct span *code)
{
	const struct instruction_set *instructions = location->module->arch->instructions;

	return location->interrupted && instructions->frame_is_conditional &&
	       instructions->frame_is_conditional(code, location->pc);
}

static enum unwind_status usual_row_find(struct analysis *analysis,
					 const struct code_location *location,
					 const struct function_range *known, struct row *row)
{
	struct module *module = location->module;
	const struct arch *arch = module->arch;
	struct span code = module_segment(module, location_address(location));
	struct function_range function;
	struct path path;

	if (frame_is_conditional(location, &code))
		return UNWIND_NO_INFO;

	path_at_location(location, &code, &path);

	bool crossed_call,
		exits = (location->interrupted ||
			 !instruction_is_data(arch->instructions, &code, location->pc)) &&
			row_from_exit(analysis, arch, &code, &path, row, &crossed_call);

	if (exits && !crossed_call)
		return UNWIND_OK;

	bool may_be_epilogue =
		!exits && path_rewind(location, &code, &path) && location->interrupted;

	if (!exits && (path.address != location->pc || path.releasing))
		exits = row_from_exit(analysis, arch, &code, &path, row, &crossed_call);

	if (known)
		function = *known;
	else if (!module->find_function ||
		 !module->find_function(module, location_address(location), &function))
		return exits || row_from_guessed_entry(analysis, location, &code, row)
			       ? UNWIND_OK
			       : UNWIND_NO_INFO;

	/* V8 jumps to builtins that take down a frame which they did not build. */
	if (exits && !arch_has_link_register(arch) && row->cfa.slot == arch->fp &&
	    analysis->search.path.address - function.start < function.end - function.start &&
	    function.has_size)
		return UNWIND_OK;

	enum arrival arrival =
		path_from_entry(&analysis->search, location, &code, &function, &path);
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

enum unwind_status analysis_find_row(struct analysis *analysis,
				     const struct code_location *location,
				     const struct function_range *known, struct row *row)
{
	if (x86_realigned_row_nearby(analysis, location, row))
		return UNWIND_OK;

	enum unwind_status status = usual_row_find(analysis, location, known, row);

	if (status != UNWIND_OK && !arch_has_link_register(location->module->arch) &&
	    x86_realigned_row(analysis, location, row))
		return UNWIND_OK;
	return status;
}

bool analysis_frame_is_complete(struct analysis *analysis, const struct code_location *location,
				unsigned int cfa_base)
{
	const struct arch *arch = location->module->arch;
	struct span code = module_segment(location->module, location_address(location));
	struct search *search = &analysis->search;
	struct path start;

	if (frame_is_conditional(location, &code))
		return false;
	path_init(&start, location->pc);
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
