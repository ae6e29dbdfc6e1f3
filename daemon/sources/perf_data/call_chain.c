#include "daemon/sources/perf_data/call_chain.h"

#include "daemon/sources/perf_data/popped_registers.h"
#include "unwind/code/entry_code.h"
#include "unwind/signal_frame.h"
#include "unwind/tables/go/source.h"

#define MAX_PROLOGUE_INSTRUCTIONS 32

/* What the frame pointer holds while a function runs, and so what the chain's next word is. */
enum chain_step {
	STEP_TO_CALLER,	     /* its own frame record, as far as can be told */
	STEP_TO_INTERRUPTED, /* the same, but the caller made no call */
	STEP_OVER_CALLER,    /* whatever its caller had there */
	STEP_ANYWHERE,	     /* perhaps a value of its own */
	STEP_NONE,	     /* the function is the outermost */
};

struct chain_link {
	struct frame frame;
	enum chain_step step;
	bool is_checked; /* the address is known to follow a call */
	/* These matter for the sampled function, and only if it is on POWER. */
	bool has_stack_frame, has_saved_link;
};

void chain_checker_deinit(struct chain_checker *checker)
{
	free(checker->links.items);
}

struct frame sampled_frame_find(struct process_view *view, uint64_t address)
{
	struct code_region region;

	if (!process_find_region(view, address, &region))
		return (struct frame){ address, NULL, FRAME_NATIVE };
	return (struct frame){ address - region.bias, region.owner, FRAME_NATIVE };
}

/* Whether the function has come straight from its entry to @location without writing @slot. */
static bool register_is_untouched(const struct code_location *location, unsigned int slot)
{
	struct module *module = location->module;
	struct span code = module_segment(module, location->pc);
	struct table_entry entry;
	uint64_t address = 0;

	for (size_t i = 0; i < module->source_count && !address; i++) {
		const struct module_source *table = &module->sources[i];

		if (table->source->is_exact &&
		    table->source->find_entry(table->table, module, location->pc, &entry) ==
			    UNWIND_OK)
			address = entry.start;
	}
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && address && address < location->pc; i++) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		if (instruction_writes(&instruction, slot) ||
		    (instruction.flow != FLOW_NEXT && !instruction.conditional))
			return false;
		address += instruction.size;
	}
	return address == location->pc;
}

/*
 * On x86, compilers find the CFA from the frame pointer whenever they keep one. Go does not, but
 * keeps one in every frame. With a link register, the two are saved side by side for a record.
 */
static enum chain_step step_of(const struct code_location *location, const struct row *row,
			       bool is_go)
{
	const struct arch *arch = location->module->arch;
	const struct rule *fp = &row->rules[arch->fp], *link = &row->rules[row->return_slot];

	if (link->kind == RULE_UNDEFINED)
		return STEP_NONE;
	if (location_is_trampoline(location))
		return STEP_OVER_CALLER;
	if (arch->frame_chain == FRAME_CHAIN_BACK)
		return STEP_TO_CALLER;
	if (fp->kind == RULE_SAME)
		return STEP_OVER_CALLER;
	/* A prologue or an epilogue may have the caller's value both saved and in the register. */
	if (location->interrupted && row->cfa.slot == arch->sp &&
	    ((int64_t)row->cfa.offset + fp->offset < 0 && !arch_has_link_register(arch)
		     ? register_is_restored(location, arch->fp)
		     : register_is_untouched(location, arch->fp)))
		return STEP_OVER_CALLER;
	if (is_go)
		return row->interrupts ? STEP_TO_INTERRUPTED : STEP_TO_CALLER;
	/* A function that realigns its stack describes its frame pointer by an expression. */
	if (row->cfa.slot == arch->fp || fp->kind == RULE_AT_EXPRESSION ||
	    fp->kind == RULE_AT_REGISTER)
		return STEP_TO_CALLER;
	if (arch_has_link_register(arch) && link->kind == RULE_AT_CFA &&
	    link->offset == fp->offset + arch->word_size)
		return STEP_TO_CALLER;
	return STEP_ANYWHERE;
}

static bool is_go_code(const struct code_location *location)
{
	const struct go_table *table = go_table_of(location->module);
	struct go_function function;

	return table && go_table_find(table, location_address(location), &function);
}

/* Returns false if @pc cannot be a return address. */
static bool link_make(struct chain_checker *checker, struct process_view *view, uint64_t pc,
		      bool interrupted, struct chain_link *link)
{
	struct code_region region;
	const struct row *row;

	if (!process_find_region(view, pc - !interrupted, &region))
		return false;
	*link = (struct chain_link){ .frame = { pc - !interrupted - region.bias, region.owner,
						FRAME_NATIVE } };
	if (!region.module || !region.module->arch)
		return true;

	struct code_location location = { region.module, pc - region.bias, interrupted };
	enum unwind_status status = rule_cache_row(checker->cache, &location, &row);
	bool has_row = status == UNWIND_OK;

	if (has_row) {
		link->step = step_of(&location, row, is_go_code(&location));
		link->has_stack_frame = row->cfa.offset || row->cfa.slot != region.module->arch->sp;
		link->has_saved_link = row->rules[row->return_slot].kind != RULE_SAME;
	} else if (status == UNWIND_COMPLETE || location_is_entry_code(&location)) {
		link->step = STEP_NONE;
	}
	link->is_checked = !interrupted && location_follows_call(&location);
	/* The kernel and runtimes write some return addresses without any call. */
	return interrupted || link->is_checked || status == UNWIND_COMPLETE ||
	       status == UNWIND_FIBER_START || location_is_trampoline(&location) ||
	       (has_row && row->has_synthetic_return);
}

/*
 * On POWER, the kernel lists the link register, and then the place where the sampled function
 * would have saved it. Once the function has a frame, only one of the two is its return address.
 */
static bool is_stale_link(const struct chain_link *leaf, size_t index)
{
	const struct image *image = leaf->frame.owner;

	return image->module.arch && image->module.arch->frame_chain == FRAME_CHAIN_BACK &&
	       leaf->has_stack_frame && index == (leaf->has_saved_link ? 1 : 2);
}

/* Returns whether every word of @chain was accepted. */
static bool links_make(struct chain_checker *checker, struct process_view *view,
		       struct cursor chain)
{
	enum chain_step step = STEP_TO_INTERRUPTED;

	checker->links.count = 0;
	for (size_t index = 0; cursor_left(&chain) && step != STEP_NONE; index++) {
		uint64_t pc = cursor_uint(&chain, 8);
		struct chain_link link;

		if (index && is_stale_link(checker->links.items, index))
			continue;
		if (!link_make(checker, view, pc, step == STEP_TO_INTERRUPTED, &link))
			return false;
		array_append(&checker->links, link);
		step = link.step;
	}
	return true;
}

/*
 * A register that a function uses for its own data may point just below any old return address.
 * It is believed to have still held a frame record only if that record leads to another.
 */
static bool is_believable(const struct chain_link *next, const struct chain_link *end)
{
	return next + 1 < end && next[0].is_checked && next[0].step == STEP_TO_CALLER &&
	       next[1].is_checked;
}

static void marker_append(struct chain_frames *frames, enum unwind_status reason)
{
	array_append(frames, (struct frame){ .address = reason, .kind = FRAME_TRUNCATED });
}

void call_chain_check(struct chain_checker *checker, struct process_view *view, struct cursor chain,
		      bool is_full, struct chain_frames *frames)
{
	bool is_whole = links_make(checker, view, chain);

	if (!checker->links.count) {
		array_append(frames, sampled_frame_find(view, cursor_uint(&chain, 8)));
		marker_append(frames, UNWIND_UNMAPPED_ADDRESS);
		return;
	}

	const struct chain_link *end = checker->links.items + checker->links.count;

	array_for_each(link, &checker->links) {
		array_append(frames, link->frame);
		if (link->step == STEP_NONE)
			return;
		if (link + 1 == end) {
			marker_append(frames, is_whole && is_full ? UNWIND_STACK_LIMIT
								  : UNWIND_NO_FRAME_POINTER);
		} else if (link->step == STEP_OVER_CALLER || link->step == STEP_ANYWHERE) {
			marker_append(frames, UNWIND_NO_FRAME_POINTER);
			if (link->step == STEP_ANYWHERE && !is_believable(link + 1, end))
				return;
		}
	}
}
