#include "unwind/unwind.h"

#include <sys/mman.h>

#include "unwind/rule_cache.h"

/* Entry code is a few instructions, which align the stack and push a few arguments. */
#define ENTRY_CODE_SIZE 128
#define ENTRY_FRAME_SIZE 256
/* Steps that may leave the stack pointer no higher: leaves, and changes of stack. */
#define MAX_STEPS_WITHOUT_PROGRESS 64

struct unwinder {
	struct rule_cache cache;
};

struct walk {
	const struct unwind_input *input;
	const struct arch *arch;
	struct rule_cache *cache;
	bool use_short_rules;
	bool forgot_registers; /* a short rule was used */

	/* The frame that we stand in. */
	struct registers registers;
	bool interrupted;
	struct code_region region;
	unsigned int steps_without_progress;

	struct frame *frames;
	size_t capacity, count;
};

/* Mapped, for zeros that are aligned to cache lines and cost nothing until they are used. */
struct unwinder *unwinder_new(void)
{
	void *memory = mmap(NULL, sizeof(struct unwinder), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		munmap(unwinder, sizeof(*unwinder));
}

static enum unwind_status short_step(struct walk *walk, const struct short_rule *rule)
{
	const struct arch *arch = walk->arch;
	const struct stack *stack = &walk->input->stack;
	struct registers *registers = &walk->registers;
	uint64_t cfa, pc;

	if (!registers_get(registers, rule->kind == SHORT_RULE_FROM_SP ? arch->sp : arch->fp, &cfa))
		return UNWIND_REGISTER_UNKNOWN;
	cfa = arch_word(arch, cfa + rule->cfa_offset);

	if (rule->return_offset == SHORT_RULE_UNSAVED) {
		if (!registers_get(registers, arch->link, &pc))
			return UNWIND_REGISTER_UNKNOWN;
	} else if (!stack_read(stack, cfa + rule->return_offset, arch->word_size, &pc)) {
		return UNWIND_STACK_NOT_CAPTURED;
	}
	if (cfa < registers->value[arch->sp] + (rule->return_offset != SHORT_RULE_UNSAVED))
		return UNWIND_NO_PROGRESS;

	registers->known &= SLOT_BIT(arch->fp);
	if (rule->fp_offset != SHORT_RULE_UNSAVED) {
		bool read = stack_read(stack, cfa + rule->fp_offset, arch->word_size,
				       &registers->value[arch->fp]);

		registers->known = read ? SLOT_BIT(arch->fp) : 0;
	}
	registers_set(registers, arch->sp, cfa);
	registers_set(registers, SLOT_PC, pc);
	walk->interrupted = false;
	walk->forgot_registers = true;
	return UNWIND_OK;
}

static enum unwind_status general_step(struct walk *walk, const struct row *row)
{
	const struct arch *arch = walk->arch;
	struct frame_state frame = { arch, &walk->input->stack, &walk->registers,
				     walk->region.bias };
	struct registers caller;
	enum unwind_status status = row_step(row, &frame, &caller);

	if (status != UNWIND_OK)
		return status;

	uint64_t sp = walk->registers.value[arch->sp], caller_sp = caller.value[arch->sp];

	if (caller_sp <= sp) {
		uint8_t return_kind = row->rules[row->return_slot].kind;
		bool frameless = caller_sp == sp && return_kind != RULE_AT_CFA;
		bool changes_stack = row->interrupts || row->rules[arch->sp].kind != RULE_SAME;

		if (!(frameless || changes_stack) ||
		    ++walk->steps_without_progress > MAX_STEPS_WITHOUT_PROGRESS)
			return UNWIND_NO_PROGRESS;
	}
	walk->registers = caller;
	walk->interrupted = row->interrupts;
	return UNWIND_OK;
}

/* Whether this frame is the code that the kernel started the process or the thread in. */
static bool is_first_frame(const struct walk *walk, const struct site *site)
{
	const struct unwind_input *input = walk->input;
	uint64_t sp = walk->registers.value[walk->arch->sp];

	/* No room is left for a return address. glibc's clone has no FDE here, musl's none at all.
	 */
	if (sp - input->thread_origin <= 2 * sizeof(uint64_t) && input->thread_origin)
		return true;
	return input->process_origin - sp <= ENTRY_FRAME_SIZE &&
	       site_address(site) - site->module->entry < ENTRY_CODE_SIZE;
}

static void frame_add(struct walk *walk, uint64_t address)
{
	walk->frames[walk->count++] = (struct frame){ address, walk->region.owner };
}

/* Reports the frame that we stand in, unless it proves false, and moves to its caller. */
static enum unwind_status step(struct walk *walk)
{
	const struct unwind_input *input = walk->input;
	struct code_region *region = &walk->region;
	uint64_t pc = walk->registers.value[SLOT_PC], address = pc - !walk->interrupted;

	if (address - region->start >= region->end - region->start &&
	    !input->find_region(input->context, address, region)) {
		if (!walk->interrupted)
			return UNWIND_BAD_RETURN_ADDRESS;
		region->owner = NULL;
		frame_add(walk, pc);
		return UNWIND_UNMAPPED_ADDRESS;
	}

	struct site site = { region->module, pc - region->bias, walk->interrupted };

	if (!site.module || site.module->arch != walk->arch) {
		frame_add(walk, site_address(&site));
		return site.module ? UNWIND_UNSUPPORTED_ARCH : region->why_none;
	}

	const struct short_rule *rule = NULL;
	const struct row *row = NULL;
	enum unwind_status status;

	if (walk->use_short_rules)
		rule = rule_cache_short_rule(walk->cache, &site);
	if (!rule || rule->kind == SHORT_RULE_NEEDS_ROW)
		status = rule_cache_row(walk->cache, &site, &row);
	else
		status = rule->kind == SHORT_RULE_ENDS_WALK ? rule->status : UNWIND_OK;
	if (status == UNWIND_BAD_RETURN_ADDRESS)
		return status;

	bool planted = status == UNWIND_FIBER_START || (status == UNWIND_OK && row && row->planted);

	frame_add(walk, planted ? site.pc : site_address(&site));
	if (status == UNWIND_OK)
		return row ? general_step(walk, row) : short_step(walk, rule);
	return status == UNWIND_NO_INFO && is_first_frame(walk, &site) ? UNWIND_COMPLETE : status;
}

static enum unwind_status walk_run(struct walk *walk)
{
	enum unwind_status status = UNWIND_OK;

	walk->registers = walk->input->registers;
	walk->interrupted = true;
	walk->region = (struct code_region){ 0 };
	walk->steps_without_progress = 0;
	walk->count = 0;
	while (status == UNWIND_OK)
		status = walk->count < walk->capacity ? step(walk) : UNWIND_NO_PROGRESS;
	return status;
}

enum unwind_status unwind(struct unwinder *unwinder, const struct unwind_input *input,
			  struct frame *frames, size_t capacity, size_t *count)
{
	struct walk walk = {
		.input = input,
		.arch = input->arch,
		.cache = &unwinder->cache,
		.use_short_rules = !input->general_only,
		.frames = frames,
		.capacity = capacity,
	};
	enum unwind_status status = walk_run(&walk);

	/* Rare: a frame keeps its CFA in a register that the short rules did not follow. */
	if (status == UNWIND_REGISTER_UNKNOWN && walk.forgot_registers) {
		walk.use_short_rules = false;
		status = walk_run(&walk);
	}
	*count = walk.count;
	return status == UNWIND_STACK_NOT_CAPTURED && input->stack_cut ? UNWIND_STACK_LIMIT
								       : status;
}
