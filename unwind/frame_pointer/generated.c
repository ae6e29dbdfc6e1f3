#include "unwind/frame_pointer/generated.h"

#include "unwind/rule_cache.h"

/* Enough to release a frame and return, and seldom past the end of a mapping. */
#define TRAMPOLINE_TAIL_SIZE 16
#define MAX_TRAMPOLINE_INSTRUCTIONS 8
#define MAX_CALL_SIZE 7
#define MAX_PLAIN_RETURN_SIZE 3

/* Returns whether the entry is new, and so has no value yet. */
static bool verdict_take(struct verdict *cache, uint64_t owner, uint64_t pc, struct verdict **entry)
{
	*entry = &cache[site_key_hash((struct site_key){ pc, owner }, VERDICT_CACHE_BITS)];
	if ((*entry)->owner == owner && (*entry)->pc == pc)
		return false;
	**entry = (struct verdict){ owner, pc, 0 };
	return true;
}

/* The distance from the stack pointer to the CFA; 0 if the code is no trampoline's. */
static int32_t frameless_size(const struct arch *arch, const struct span *code)
{
	struct instruction instruction;
	bool must_release = false;
	struct path path;
	struct row row;

	path_init(&path, code->address);
	/* With a link register, a trampoline has to save it, and so makes a record anyway. */
	for (int i = 0; arch->link == SLOT_NONE && i < MAX_TRAMPOLINE_INSTRUCTIONS; i++) {
		arch->instructions->decode(code, path.address, &instruction);
		/* Past a call that never returns lies another function, which pushes or returns. */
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

static bool frameless_row(const struct arch *arch, int32_t size, struct row *row)
{
	if (!size)
		return false;
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = size };
	row->rules[SLOT_PC] = (struct rule){ RULE_AT_CFA, .offset = -arch->word_size };
	return true;
}

bool generated_frameless_row(const struct arch *arch, const struct span *code, struct row *row)
{
	return frameless_row(arch, frameless_size(arch, code), row);
}

bool generated_frameless_caller_row(struct generated_verdicts *verdicts, const struct arch *arch,
				    const struct code_reader *reader, uint64_t pc, struct row *row)
{
	uint8_t bytes[TRAMPOLINE_TAIL_SIZE];
	struct verdict *verdict;

	if (arch->link != SLOT_NONE || !reader->read)
		return false;
	if (verdict_take(verdicts->frame_sizes, reader->owner, pc, &verdict) &&
	    reader->read(reader->context, pc, bytes, sizeof(bytes)))
		verdict->value = frameless_size(arch, &(struct span){ bytes, sizeof(bytes), pc });
	return frameless_row(arch, verdict->value, row);
}

/* The target of the call that ends at @pc; 0 if the bytes there can be read as a computed one. */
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

/* Whether we could follow every path from @entry, and each ended in a trap or a plain return. */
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
		/* Longer returns are jumps through the GOT. */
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

bool site_may_call_generated_code(struct generated_verdicts *verdicts, struct analysis *analysis,
				  const struct site *site)
{
	const struct arch *arch = site->module->arch;
	struct verdict *verdict;

	/* With a link register, a return and a jump can be one instruction. */
	if (arch->link != SLOT_NONE)
		return true;
	if (verdict_take(verdicts->callers, site->module->id, site->pc, &verdict)) {
		struct span code = module_segment(site->module, site_address(site));
		uint64_t callee = direct_callee(arch, &code, site->pc);

		verdict->value = !callee || !only_returns(&analysis->search, arch, &code, callee);
	}
	return verdict->value;
}
