#include "unwind/code/search.h"

#define MAX_ARRIVALS 3
#define STATE_BITS 10
#define MAX_CASES 12
#define DATA_TEST_COST 8 /* in instructions */

static void pending_add(struct search *search, const struct path *path, bool urgent)
{
	if (search->pending_count == SEARCH_MAX_PENDING)
		return;
	if (urgent)
		search->first_pending =
			(search->first_pending + SEARCH_MAX_PENDING - 1) % SEARCH_MAX_PENDING;
	search->pending[(search->first_pending + (urgent ? 0 : search->pending_count)) %
			SEARCH_MAX_PENDING] = *path;
	search->pending_count++;
}

static bool pending_take(struct search *search)
{
	if (!search->pending_count)
		return false;
	search->path = search->pending[search->first_pending];
	search->first_pending = (search->first_pending + 1) % SEARCH_MAX_PENDING;
	search->pending_count--;
	return true;
}

void search_start(struct search *search, const struct arch *arch, const struct span *code,
		  const struct path *path)
{
	search->arch = arch;
	search->code = *code;
	search->has_instruction = false;
	search->steps = search->first_pending = search->pending_count = 0;
	memset(search->visited, 0, sizeof(search->visited));
	pending_add(search, path, true);
}

/*
 * Marks the current address as visited, and returns whether it was new. An address counts as new
 * when it is reached with a different stack, since the first path to it may be a false one. That is
 * allowed only a few times, because a loop that pushes has a different stack on every pass.
 */
static bool visit(struct search *search)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	const struct path *path = &search->path;
	struct value sp = path->registers[search->arch->sp];
	uint64_t state = (uint64_t)(uint32_t)sp.offset << 8 | sp.base << 1 | path->crossed_call;
	uint32_t place = (uint32_t)path->address << STATE_BITS;
	uint32_t mark = place | (state * golden_ratio >> (64 - STATE_BITS) ?: 1);
	size_t at = path->address * golden_ratio >> 48, arrivals = 0;

	/* The table is never more than half full. */
	for (; search->visited[at %= ARRAY_SIZE(search->visited)]; at++) {
		arrivals += (search->visited[at] ^ place) >> STATE_BITS == 0;
		if (search->visited[at] == mark || arrivals == MAX_ARRIVALS)
			return false;
	}
	search->visited[at] = mark;
	return true;
}

/*
 * Queues the cases of a switch ahead of its default. gcc points an unreachable default anywhere,
 * even at the next function, so that path is trusted as little as one that crosses a call.
 */
static bool switch_enter(struct search *search)
{
	const struct instruction_set *instructions = search->arch->instructions;
	const struct instruction *guard = &search->instruction;
	uint64_t cases[MAX_CASES];
	size_t count = instructions->switch_cases
			       ? instructions->switch_cases(&search->code,
							    search->path.address - guard->size,
							    cases, MAX_CASES)
			       : 0;

	if (!count)
		return false;

	struct path path = search->path;

	if (guard->flow == FLOW_JUMP) {
		pending_add(search, &path, true);
		path.address = guard->target;
	}
	path.crossed_call = true;
	pending_add(search, &path, false);
	while (count--) {
		search->path.address = cases[count];
		pending_add(search, &search->path, true);
	}
	return true;
}

/* Runs the current instruction. Returns whether the same path continues next. */
static bool instruction_run(struct search *search)
{
	const struct instruction *instruction = &search->instruction;
	struct path *path = &search->path;
	uint64_t callee = instruction->target - search->code.address;

	path->address += instruction->size;
	path->conditional_run =
		path->conditional_run ? path->conditional_run - 1 : instruction->conditional_run;
	/*
	 * A conditional instruction forks the path only if it moves the stack pointer. Forking at
	 * every write of a register would double the paths for nothing.
	 */
	if (instruction->conditional && instruction->flow == FLOW_NEXT) {
		struct path skipped = *path;

		path_apply(path, search->arch, instruction);
		if (!value_equal(path->registers[search->arch->sp],
				 skipped.registers[search->arch->sp])) {
			/* A conditional epilogue starts here. It runs completely or not at all. */
			skipped.skips_run = skipped.conditional_run;
			path->takes_run = path->conditional_run;
			pending_add(search, &skipped, true);
		}
		return true;
	}
	if (instruction->conditional && switch_enter(search))
		return false;
	if (instruction->conditional)
		pending_add(search, path, true);
	path_apply(path, search->arch, instruction);

	switch (instruction->flow) {
	case FLOW_NEXT:
		return true;
	case FLOW_JUMP:
		path->address = instruction->target;
		path->conditional_run = 0;
		return true;
	case FLOW_CALL:
		if (search->arch->instructions->is_data) {
			search->steps += DATA_TEST_COST;
			if (search->arch->instructions->is_data(&search->code, path->address))
				return false;
		}
		path_call(path, search->arch,
			  instruction->target && callee <= INT32_MAX ? (int32_t)callee : -1);
		if (search->pending_count == SEARCH_MAX_PENDING)
			return true;
		pending_add(search, path, false);
		return false;
	default:
		return false;
	}
}

/*
 * Only a prologue pushes the link register. If a call on this path has overwritten that register,
 * the call never returns, and the path has run into the next function.
 */
static bool has_left_its_function(const struct search *search)
{
	const struct instruction *instruction = &search->instruction;
	unsigned int link = search->arch->link;

	if (!arch_has_link_register(search->arch) || !search->path.crossed_call ||
	    search->path.registers[link].kind != VALUE_UNKNOWN)
		return false;
	for (size_t i = 0; i < instruction->effect_count; i++) {
		if (instruction->effects[i].kind == EFFECT_STORE &&
		    instruction->effects[i].slot == link)
			return instruction_writes(instruction, search->arch->sp);
	}
	return false;
}

bool search_next(struct search *search)
{
	struct path *path = &search->path;
	struct instruction *instruction = &search->instruction;
	bool goes_on = search->has_instruction && instruction_run(search);

	search->has_instruction = false;
	if (search->steps++ >= SEARCH_MAX_INSTRUCTIONS)
		return false;
	while (!goes_on || !visit(search)) {
		if (!pending_take(search))
			return false;
		goes_on = true;
	}

	search->arch->instructions->decode(&search->code, path->address, instruction);
	if (!path->conditional_run)
		path->skips_run = path->takes_run = false;
	else
		instruction->conditional = !path->takes_run && instruction->flow != FLOW_STOP;
	if (path->skips_run && instruction->flow != FLOW_STOP) {
		instruction->flow = FLOW_NEXT;
		instruction->effect_count = 0;
	}
	if (has_left_its_function(search))
		search_abandon(search);
	search->has_instruction = true;
	return true;
}
