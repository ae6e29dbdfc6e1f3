#include "unwind/unwind.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "unwind/frame_pointer/frame_record.h"
#include "unwind/frame_pointer/hidden_caller.h"
#include "unwind/rule_cache.h"
#include "unwind/tables/dwarf/exception.h"
#include "unwind/tables/go/frames.h"
#include "unwind/vector_length.h"

/* Entry code aligns the stack and pushes a few arguments. clone() pops two words at most. */
#define ENTRY_FRAME_SIZE 512
#define CLONE_POP_SIZE 16
#define CLONE_CODE_SIZE 48
#define LEAST_PAGE_SIZE 4096
#define STEPS_PER_TIME_CHECK 1024
/* Steps that may leave the stack pointer no higher: leaves, and changes of stack. */
#define MAX_STEPS_WITHOUT_PROGRESS 64
#define MAX_FRAMELESS_CALLERS 4 /* one below each signal handler */
/* Each scalable frame takes one more walk, if a wrong vector length fails at once. */
#define MAX_VECTOR_WALKS (2 * MAX_VECTOR_CHOICES)

struct unwinder {
	struct rule_cache cache;
	struct generated_verdicts verdicts;
};

struct walk {
	const struct unwind_input *input;
	const struct arch *arch;
	struct rule_cache *cache;
	struct generated_verdicts *verdicts;
	uint64_t code_address_mask;
	uint64_t kept_by_short_rules;	       /* SLOT_BIT()s */
	struct vector_choices *vector_choices; /* NULL unless the thread uses SME */
	bool use_short_rules;
	bool forgot_registers; /* a short rule was used */

	/* The frame that we stand in. */
	struct registers registers;
	bool interrupted;
	bool doubted; /* its pc came from an inferred row */
	bool sp_is_lower_bound;
	uint8_t record_pointer; /* then, the slot that points to its frame record */
	size_t last_record; /* the count of frames after the last one left by a generated record */
	size_t last_generated; /* the count of frames after the last one of generated code */
	struct go_stacks go;
	struct code_region region;
	unsigned int steps_without_progress, frameless_callers;

	struct frame *frames;
	size_t capacity, count;
};

/* Mapped, for zeros that are aligned to cache lines and cost nothing until they are used. */
struct unwinder *unwinder_new(const struct unwind_policy *policy)
{
	struct unwinder *unwinder = mmap(NULL, sizeof(*unwinder), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (unwinder == MAP_FAILED)
		return NULL;
	if (policy)
		unwinder->cache.sources.policy = *policy;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		munmap(unwinder, sizeof(*unwinder));
}

void unwinder_populate(struct unwinder *unwinder)
{
	madvise(unwinder, sizeof(*unwinder), MADV_POPULATE_WRITE);
}

static bool points_into_frame(const struct walk *walk, unsigned int slot, uint64_t cfa)
{
	uint64_t value;

	return registers_get(&walk->registers, slot, &value) &&
	       value >= walk->registers.value[walk->arch->sp] && value < cfa;
}

/*
 * The kernel starts a process with argc where a caller would have put a return address. Not all
 * entry code says that it has none: glibc 2.28's does after one instruction, and compiled C never.
 */
static bool is_where_argc_lies(const struct walk *walk, uint64_t address)
{
	return walk->arch->link == SLOT_NONE && address && address == walk->input->process_origin;
}

/*
 * Whether a function can have saved its return address and yet have no frame. POWER keeps it in the
 * caller's frame, and glibc even calls the vDSO in that state; for that, we want a table's word.
 */
static bool may_have_no_frame(struct walk *walk, bool inferred)
{
	if (walk->interrupted)
		return walk->arch->link != SLOT_NONE;
	return walk->arch->frame_chain == FRAME_CHAIN_BACK && !inferred &&
	       walk->frameless_callers++ < MAX_FRAMELESS_CALLERS;
}

static enum unwind_status short_step(struct walk *walk, const struct short_rule *rule)
{
	const struct arch *arch = walk->arch;
	const struct stack *stack = &walk->input->stack;
	struct registers *registers = &walk->registers;
	uint64_t cfa, pc;

	if (!registers_get(registers, rule->kind == SHORT_RULE_FROM_SP ? arch->sp : arch->fp, &cfa))
		return UNWIND_REGISTER_UNKNOWN;
	cfa = arch_data_address(arch, cfa + rule->cfa_offset);

	if (rule->return_offset == SHORT_RULE_UNSAVED) {
		if (!registers_get(registers, arch->link, &pc))
			return UNWIND_REGISTER_UNKNOWN;
	} else if (is_where_argc_lies(walk, cfa + rule->return_offset)) {
		return UNWIND_COMPLETE;
	} else if (!stack_read(stack, cfa + rule->return_offset, arch->word_size, &pc)) {
		return UNWIND_STACK_NOT_CAPTURED;
	}
	if (rule->requires_frame_pointer &&
	    (rule->fp_offset == SHORT_RULE_UNSAVED || !points_into_frame(walk, arch->fp, cfa)))
		return UNWIND_NO_FRAME_POINTER;
	if (cfa <= registers->value[arch->sp] &&
	    (cfa < registers->value[arch->sp] || (rule->return_offset != SHORT_RULE_UNSAVED &&
						  !may_have_no_frame(walk, rule->inferred))))
		return UNWIND_NO_PROGRESS;

	registers->known &= walk->kept_by_short_rules;
	if (rule->fp_offset != SHORT_RULE_UNSAVED) {
		registers->known |= SLOT_BIT(arch->fp);
		if (!stack_read(stack, cfa + rule->fp_offset, arch->word_size,
				&registers->value[arch->fp]))
			registers->known &= ~SLOT_BIT(arch->fp);
	}
	registers_set(registers, arch->sp, cfa);
	registers_set(registers, SLOT_PC, pc);
	walk->interrupted = false;
	walk->doubted = rule->inferred;
	walk->forgot_registers = true;
	return UNWIND_OK;
}

/* Whether one of @slots has been saved, and points into the frame. */
static bool has_frame_pointer(const struct walk *walk, const struct row *row, uint64_t slots,
			      uint64_t cfa)
{
	for (; slots; slots &= slots - 1) {
		unsigned int slot = __builtin_ctzll(slots);
		uint8_t kind = row->rules[slot].kind;

		if ((kind == RULE_AT_CFA || kind == RULE_AT_REGISTER) &&
		    points_into_frame(walk, slot, cfa))
			return true;
	}
	return false;
}

static bool lacks_frame_pointer(const struct walk *walk, const struct row *row, uint64_t cfa)
{
	return row->required_frame_pointers &&
	       !has_frame_pointer(walk, row, row->required_frame_pointers, cfa) &&
	       (!row->rival_frame_pointers ||
		has_frame_pointer(walk, row, row->rival_frame_pointers, cfa));
}

/* The callee told us only where this frame's record is. The row says where in the frame that lies.
 */
static bool sp_recover(struct walk *walk, const struct row *row)
{
	unsigned int slot = walk->record_pointer;
	uint64_t fp;

	if (row->cfa.kind == RULE_IS_REGISTER && row->cfa.slot == slot)
		return true;
	if (row->cfa.kind != RULE_IS_REGISTER || row->rules[slot].kind != RULE_AT_CFA ||
	    !registers_get(&walk->registers, slot, &fp))
		return false;
	walk->registers.value[walk->arch->sp] = fp - row->rules[slot].offset - row->cfa.offset;
	walk->doubted = true;
	return true;
}

static bool returns_to_argc(const struct walk *walk, const struct row *row,
			    const struct frame_state *frame)
{
	const struct rule *rule = &row->rules[row->return_slot];
	uint64_t cfa;

	return rule->kind == RULE_AT_CFA && !row->go_switch &&
	       row_cfa(row, frame, &cfa) == UNWIND_OK &&
	       is_where_argc_lies(walk, cfa + rule->offset);
}

static enum unwind_status general_step(struct walk *walk, const struct row *row)
{
	const struct arch *arch = walk->arch;
	struct frame_state frame = { arch, &walk->input->stack, &walk->registers,
				     walk->region.bias };
	struct registers caller;

	walk->doubted = row->inferred || row->go_switch;
	if (walk->vector_choices &&
	    !vector_length_choose(walk->vector_choices, row, &frame, &walk->registers, walk->count))
		return UNWIND_NO_VECTOR_LENGTH;
	if (walk->sp_is_lower_bound && !sp_recover(walk, row))
		return UNWIND_NO_FRAME_POINTER;
	if (returns_to_argc(walk, row, &frame))
		return UNWIND_COMPLETE;

	enum unwind_status status = row->go_switch ? go_switch_step(row, &frame, &walk->go, &caller)
						   : row_step(row, &frame, &caller);

	if (status != UNWIND_OK)
		return status;
	if (row_may_install_handler(arch, row))
		walk->doubted |=
			exception_caller_restore(&frame, row, walk->code_address_mask, &caller);

	uint64_t sp = walk->registers.value[arch->sp], caller_sp = caller.value[arch->sp];

	if (lacks_frame_pointer(walk, row, caller_sp))
		return UNWIND_NO_FRAME_POINTER;
	if (caller_sp <= sp || row->go_switch) {
		uint8_t return_kind = row->rules[row->return_slot].kind;
		bool frameless = caller_sp == sp && (return_kind != RULE_AT_CFA ||
						     may_have_no_frame(walk, row->inferred));
		bool changes_stack =
			row->interrupts || row->go_switch || row->rules[arch->sp].kind != RULE_SAME;

		if (!(frameless || changes_stack) ||
		    ++walk->steps_without_progress > MAX_STEPS_WITHOUT_PROGRESS)
			return UNWIND_NO_PROGRESS;
	}
	walk->registers = caller;
	walk->interrupted = row->interrupts;
	walk->sp_is_lower_bound = row->cfa_is_lower_bound;
	return UNWIND_OK;
}

/* The code that clone() returned to in the child. glibc has no FDE for part of it, musl for none.
 */
static bool is_thread_start(const struct walk *walk)
{
	const struct unwind_input *input = walk->input;

	uint64_t popped = walk->registers.value[walk->arch->sp] - input->thread_origin;
	uint64_t run = walk->registers.value[SLOT_PC] - input->thread_origin_pc;

	if (popped > CLONE_POP_SIZE || !input->thread_origin)
		return false;
	if (walk->interrupted)
		return run < CLONE_CODE_SIZE;
	/*
	 * A frame that made a call from there has had no room to keep a return address, unless
	 * clone() popped two words, as on x86-64: those can hold a whole frame.
	 */
	return popped || walk->arch->link != SLOT_NONE || run < CLONE_CODE_SIZE;
}

static bool is_process_start(const struct walk *walk, const struct code_location *site)
{
	uint64_t sp = walk->registers.value[walk->arch->sp];

	return walk->input->process_origin + CLONE_POP_SIZE - sp <= ENTRY_FRAME_SIZE &&
	       location_is_entry_code(site);
}

/* ELFv2, "The Stack Frame": the first frame's back chain is 0. */
static bool is_end_of_back_chain(const struct walk *walk)
{
	uint64_t chain = 0;

	return walk->arch->frame_chain == FRAME_CHAIN_BACK && !walk->interrupted &&
	       stack_read(&walk->input->stack, walk->registers.value[walk->arch->sp], sizeof(chain),
			  &chain) &&
	       !chain;
}

static void frame_add(struct walk *walk, uint64_t address)
{
	walk->frames[walk->count++] = (struct frame){ address, walk->region.owner, FRAME_NATIVE };
}

/* @row is of frame_record.h, for the register that @convention keeps records in. */
static enum unwind_status step_by_frame_record(struct walk *walk, const struct arch *convention,
					       const struct row *row)
{
	enum unwind_status status = general_step(walk, row);

	walk->record_pointer = convention->fp;
	return status == UNWIND_STACK_NOT_CAPTURED && !walk->input->stack_cut
		       ? UNWIND_NO_FRAME_POINTER
		       : status;
}

static enum unwind_status step_by_back_chain(struct walk *walk)
{
	struct row row;

	if (walk->cache->sources.policy.method == UNWIND_TABLES)
		return UNWIND_NO_INFO;
	frame_record_row(walk->arch, &row);
	return step_by_frame_record(walk, walk->arch, &row);
}

static enum unwind_status step_from_generated_code(struct walk *walk)
{
	const struct unwind_policy *policy = &walk->cache->sources.policy;
	uint64_t pc = walk->registers.value[SLOT_PC];
	bool is_thumb = pc & walk->arch->mode_bits;
	struct generated_frame frame = {
		.input = walk->input,
		.arch = is_thumb && policy->thumb_fp == THUMB_FP_R7 ? &arch_arm_r7_records
								    : walk->arch,
		.region = &walk->region,
		.registers = &walk->registers,
		.sampled_code = walk->count == 1 ? walk->input->code : (struct span){ 0 },
		.code_address_mask = walk->code_address_mask,
		.interrupted = walk->interrupted,
		.sp_is_uncertain = !walk->interrupted && walk->last_record + 1 == walk->count,
		.verdicts = walk->verdicts,
		.analysis = &walk->cache->sources.analysis,
	};
	struct row row;

	walk->last_generated = walk->count;
	/* With no prologue to read, only the user can say which register Thumb code keeps. */
	if (policy->method == UNWIND_TABLES || (is_thumb && policy->thumb_fp == THUMB_FP_AUTO))
		return UNWIND_NO_INFO;
	if (frame.sampled_code.size &&
	    generated_frameless_row(frame.arch, &frame.sampled_code, &row))
		return general_step(walk, &row);
	if (frame.sampled_code.size && frame_edge_row(frame.arch, &frame.sampled_code, pc, &row))
		return step_by_frame_record(walk, frame.arch, &row);

	enum record_owner owner = generated_record_check(&frame, &row);

	if (owner == RECORD_IS_OLDER && (policy->method == UNWIND_AUTO || walk->interrupted))
		return general_step(walk, &row);
	frame_record_row(frame.arch, &row);
	walk->last_record = walk->count;
	if (owner == RECORD_IS_OWN)
		return step_by_frame_record(walk, frame.arch, &row);

	/* If the record lies beyond the copy of the stack, that is the more telling reason. */
	struct walk trial = *walk;

	return step_by_frame_record(&trial, frame.arch, &row) == UNWIND_STACK_NOT_CAPTURED
		       ? UNWIND_STACK_NOT_CAPTURED
		       : UNWIND_NO_FRAME_POINTER;
}

/* @rule is NULL if short rules are not to be used. */
static enum unwind_status step_with_care(struct walk *walk, const struct code_location *site,
					 const struct short_rule *rule)
{
	bool is_short = rule && rule->kind <= SHORT_RULE_FROM_FP;
	const struct row *row = NULL;
	enum unwind_status status = UNWIND_OK;

	if (rule && rule->kind == SHORT_RULE_ENDS_WALK)
		status = rule->status;
	else if (!is_short)
		status = rule_cache_row(walk->cache, site, &row);

	bool has_row = status == UNWIND_OK && row;
	bool planted = status == UNWIND_FIBER_START || (has_row && row->planted);
	/* Go plants the return into goexit, and so may any code that is marked as outermost. */
	bool needs_call = walk->doubted && !site->interrupted && !planted &&
			  status != UNWIND_COMPLETE && !(has_row && row->interrupts);

	if (status == UNWIND_BAD_RETURN_ADDRESS || (needs_call && !location_follows_call(site)))
		return UNWIND_BAD_RETURN_ADDRESS;
	if (needs_call && walk->count == walk->last_generated &&
	    !location_may_call_generated_code(walk->verdicts, &walk->cache->sources.analysis, site))
		return UNWIND_NO_FRAME_POINTER;

	frame_add(walk, lookup_address(walk->arch, site->pc, site->interrupted || planted));
	if (is_thread_start(walk) || (status == UNWIND_NO_INFO && is_process_start(walk, site)))
		return UNWIND_COMPLETE;
	if (!is_short && !has_row)
		return status;
	status = is_short ? short_step(walk, rule) : general_step(walk, row);
	/* The back chain tells nothing of the frame pointer, and nor does it need it. */
	if (status == UNWIND_REGISTER_UNKNOWN && walk->arch->frame_chain == FRAME_CHAIN_BACK &&
	    (is_short ? rule->kind == SHORT_RULE_FROM_FP : row->cfa.slot == walk->arch->fp) &&
	    !walk->interrupted && !is_end_of_back_chain(walk))
		return step_by_back_chain(walk);
	return status;
}

/* A trampoline may start its mapping, as [sigpage]'s does: then the byte before it is another's. */
static bool trampoline_region_find(struct walk *walk, uint64_t pc, uint64_t address)
{
	struct code_region region;

	if (walk->interrupted || (address + 1) % LEAST_PAGE_SIZE || !pc ||
	    !walk->input->find_region(walk->input->context, address + 1, &region) ||
	    !region.module || region.module->arch != walk->arch ||
	    !location_is_trampoline(
		    &(struct code_location){ region.module, pc - region.bias, false }))
		return false;
	walk->region = region;
	return true;
}

/* Reports the frame that we stand in, unless it proves false, and moves to its caller. */
static enum unwind_status step(struct walk *walk)
{
	const struct unwind_input *input = walk->input;
	struct code_region *region = &walk->region;
	uint64_t pc = walk->registers.value[SLOT_PC] & walk->code_address_mask;
	uint64_t address = lookup_address(walk->arch, pc, walk->interrupted);

	if (!trampoline_region_find(walk, pc, address) &&
	    address - region->start >= region->end - region->start &&
	    !input->find_region(input->context, address, region)) {
		if (!walk->interrupted)
			return UNWIND_BAD_RETURN_ADDRESS;
		region->owner = NULL;
		frame_add(walk, address);
		return UNWIND_UNMAPPED_ADDRESS;
	}

	struct code_location site = { region->module, pc - region->bias, walk->interrupted };

	if (!site.module || site.module->arch != walk->arch) {
		frame_add(walk, address - region->bias);
		if (site.module)
			return UNWIND_UNSUPPORTED_ARCH;
		return region->why_none == UNWIND_NO_INFO ? step_from_generated_code(walk)
							  : region->why_none;
	}
	if (!walk->use_short_rules || walk->sp_is_lower_bound)
		return step_with_care(walk, &site, NULL);

	const struct short_rule *rule = rule_cache_short_rule(walk->cache, &site);

	if (rule->kind > SHORT_RULE_FROM_FP || walk->doubted || is_thread_start(walk))
		return step_with_care(walk, &site, rule);
	frame_add(walk, address - region->bias);
	return short_step(walk, rule);
}

/* A step that has read tables or code can cost a million times as much as a cached one. */
static bool may_go_on(const struct walk *walk, bool was_slow)
{
	const struct unwind_input *input = walk->input;

	if (!was_slow && walk->last_generated != walk->count && walk->count % STEPS_PER_TIME_CHECK)
		return true;
	return !input->has_time || input->has_time(input->context);
}

static enum unwind_status walk_run(struct walk *walk)
{
	enum unwind_status status = UNWIND_OK;

	walk->registers = walk->input->registers;
	walk->interrupted = true;
	walk->doubted = walk->sp_is_lower_bound = false;
	walk->go = walk->input->go;
	walk->region = (struct code_region){ 0 };
	walk->steps_without_progress = walk->frameless_callers = 0;
	walk->count = walk->last_generated = walk->last_record = 0;
	if (walk->vector_choices)
		walk->vector_choices->count = 0;
	while (status == UNWIND_OK) {
		uint64_t slow_answers = walk->cache->slow_answers;

		status = walk->count < walk->capacity ? step(walk) : UNWIND_NO_PROGRESS;
		if (!may_go_on(walk, walk->cache->slow_answers != slow_answers) &&
		    status == UNWIND_OK)
			status = UNWIND_OVER_BUDGET;
	}
	return status != UNWIND_FIBER_START && is_end_of_back_chain(walk) ? UNWIND_COMPLETE
									  : status;
}

static enum unwind_status walk_finish(struct walk *walk)
{
	enum unwind_status status = walk_run(walk);

	/* Rare: a frame keeps its CFA in a register that the short rules did not follow. */
	if (status == UNWIND_REGISTER_UNKNOWN && walk->forgot_registers && walk->use_short_rules) {
		walk->use_short_rules = false;
		status = walk_run(walk);
	}
	return status == UNWIND_STACK_NOT_CAPTURED && walk->input->stack_cut ? UNWIND_STACK_LIMIT
									     : status;
}

static uint64_t walk_fingerprint(const struct walk *walk, enum unwind_status status)
{
	uint64_t hash = status;

	for (size_t i = 0; i < walk->count; i++)
		hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) +
		       walk->frames[i].address + (uintptr_t)walk->frames[i].owner;
	return hash;
}

/* See vector_length.h. */
static enum unwind_status walk_with_both_vector_lengths(struct walk *walk,
							struct vector_choices *choices)
{
	uint64_t survivor = 0, fingerprint = 0; /* of the first walk that was not refuted */
	size_t agreed = SIZE_MAX, walks = 0;
	bool has_survivor = false, has_more = true;
	enum unwind_status status;

	walk->vector_choices = choices;
	for (; has_more && walks < MAX_VECTOR_WALKS; walks++) {
		status = walk_finish(walk);
		if (!choices->count || status == UNWIND_OVER_BUDGET)
			break;
		if (!vector_choices_refuted(choices, &walk->input->stack, status, walk->count)) {
			if (!has_survivor) {
				survivor = choices->switches;
				fingerprint = walk_fingerprint(walk, status);
			} else if (fingerprint != walk_fingerprint(walk, status)) {
				unsigned int parting =
					__builtin_ctzll(survivor ^ choices->switches);

				agreed = MIN(agreed, choices->depths[parting]);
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
	status = walk_finish(walk);
	if (agreed > walk->count)
		return status;
	walk->count = agreed;
	return UNWIND_NO_VECTOR_LENGTH;
}

/* A signature takes the bits that no address needs, and the first stack has the highest address. */
static uint64_t code_address_mask(const struct unwind_input *input)
{
	if (!input->arch->signs_return_addresses)
		return UINT64_MAX;
	return UINT64_MAX >> (input->process_origin ? __builtin_clzll(input->process_origin) : 16);
}

static struct frame sampled_frame(const struct unwind_input *input)
{
	uint64_t pc = input->registers.value[SLOT_PC];
	struct code_region region;

	if (!input->find_region(input->context, pc, &region))
		return (struct frame){ pc, NULL, FRAME_NATIVE };
	return (struct frame){ pc - region.bias, region.owner, FRAME_NATIVE };
}

enum unwind_status unwind(struct unwinder *unwinder, const struct unwind_input *input,
			  struct frame *frames, size_t capacity, size_t *count)
{
	if (!input->arch) {
		frames[0] = sampled_frame(input);
		*count = 1;
		return UNWIND_UNSUPPORTED_ARCH;
	}

	const struct unwind_policy *policy = &unwinder->cache.sources.policy;
	struct walk walk = {
		.input = input,
		.code_address_mask = code_address_mask(input),
		.kept_by_short_rules =
			SLOT_BIT(input->arch->fp) |
			(input->arch->extra_is_vector_length ? SLOT_BIT(SLOT_EXTRA) : 0),
		.arch = input->arch,
		.cache = &unwinder->cache,
		.verdicts = &unwinder->verdicts,
		/* Short rules follow one frame pointer, and 32-bit Arm's may have to be checked. */
		.use_short_rules =
			!input->general_only && !(input->arch->other_fp != SLOT_NONE &&
						  (policy->thumb_fp != THUMB_FP_AUTO ||
						   policy->method == UNWIND_FRAME_POINTERS)),
		.frames = frames,
		.capacity = capacity,
	};
	uint64_t granules = 0;
	enum unwind_status status;

	if (input->streaming_granules &&
	    !(registers_get(&input->registers, SLOT_EXTRA, &granules) &&
	      granules == input->streaming_granules))
		status = walk_with_both_vector_lengths(
			&walk, &(struct vector_choices){ .ordinary = granules,
							 .streaming = input->streaming_granules });
	else
		status = walk_finish(&walk);
	*count = walk.count;
	return status;
}
