#include "unwind/frame_pointer/hidden_caller.h"

#include <sys/param.h>

#include "unwind/signal_frame.h"

#define MIN_PAGE_SIZE 4096

static bool is_return_address(const struct generated_frame *frame, uint64_t word)
{
	const struct unwind_input *input = frame->input;
	uint64_t pc = word & frame->code_address_mask;
	uint64_t address = lookup_address(input->arch, pc, false);
	struct code_region region;

	/* A JVM's interpreter pushes return addresses that follow no call. */
	if (address - frame->region->start < frame->region->end - frame->region->start)
		return true;
	if (pc < MIN_PAGE_SIZE || (input->is_code && !input->is_code(input->context, address)) ||
	    !input->find_region(input->context, address, &region))
		return false;
	if (!region.module || region.module->arch != input->arch)
		return true;

	struct code_location location = { region.module, pc - region.bias, false };

	return location_follows_call(&location)
		       ? location_may_call_generated_code(frame->cache, frame->analysis, &location)
		       : location_is_trampoline(&location);
}

static bool word_read(const struct generated_frame *frame, uint64_t address, uint64_t *word)
{
	return stack_read(&frame->input->stack, address, frame->arch->word_size, word);
}

/*
 * Returns false only if every word that could hold a skipped return address is known, and none of
 * them holds one. For an interrupted function, that includes the registers in @slots.
 */
static bool may_skip_a_caller(const struct generated_frame *frame, uint64_t slots)
{
	const struct arch *arch = frame->arch;
	const struct registers *registers = frame->registers;
	uint64_t sp = registers->value[arch->sp], record, word;

	for (unsigned int slot = 0; frame->interrupted && slot < SLOT_PC; slot++) {
		if ((slots & SLOT_BIT(slot)) && registers_get(registers, slot, &word) &&
		    is_return_address(frame, word))
			return true;
	}
	/* A function that has made a call has a link in the back chain. */
	if (arch->frame_chain == FRAME_CHAIN_BACK)
		return false;
	if (!registers_get(registers, arch->fp, &record))
		return true;
	record = arch_data_address(arch, record);
	if (record < sp || !word_read(frame, record, &word))
		return true;
	/*
	 * A JVM's adapters leave a copy of this frame's own return address. That alone hides
	 * nothing: a function that calls itself was first called from somewhere else.
	 */
	for (uint64_t at = sp; at < record; at += arch->word_size) {
		if (!word_read(frame, at, &word) ||
		    (word != registers->value[SLOT_PC] && is_return_address(frame, word)))
			return true;
	}
	return false;
}

/*
 * Reads up to @size bytes around @pc. The region may have shrunk since the sample, so on failure
 * this reads only the page of @pc.
 */
static struct span code_read(const struct generated_frame *frame, uint64_t pc, size_t size)
{
	const struct unwind_input *input = frame->input;
	const struct code_region *region = frame->region;
	uint8_t *bytes = frame->cache->code;
	uint64_t start = pc - MIN(pc - region->start, size / 2);
	uint64_t page = pc & -(uint64_t)MIN_PAGE_SIZE;

	if (!input->read_code || pc < region->start || pc >= region->end)
		return (struct span){ 0 };
	size = MIN(region->end - start, size);
	if (input->read_code(input->context, start, bytes, size))
		return (struct span){ bytes, size, start };
	if (input->read_code(input->context, page, bytes, MIN_PAGE_SIZE))
		return (struct span){ bytes, MIN_PAGE_SIZE, page };
	return (struct span){ 0 };
}

static struct published_code published_code_find(const struct generated_frame *frame, uint64_t pc,
						 bool interrupted)
{
	const struct unwind_input *input = frame->input;

	if (!input->published_code)
		return (struct published_code){ 0 };
	return input->published_code(input->context, lookup_address(input->arch, pc, interrupted));
}

/* Returns the cache's entry for the code at @pc, which may be new. */
static struct generated_exit *exit_lookup(const struct generated_frame *frame, uint64_t pc,
					  bool interrupted, const struct span *sampled_code)
{
	/* The origin of the stack is random, so it tells the programs of one process apart. */
	uint64_t owner = (uintptr_t)frame->region->owner ^ frame->input->process_origin ^
			 published_code_find(frame, pc, interrupted).version << 1;

	/* The sampled bytes tell this code from any that a JIT had at the address before. */
	for (struct cursor c = cursor_at(sampled_code, 0); cursor_left(&c) >= sizeof(owner);)
		owner = (owner ^ owner >> 32) * UINT64_C(0x9e3779b97f4a7c15) + cursor_uint(&c, 8);
	return generated_exit_lookup(frame->cache, owner ^ interrupted, pc);
}

static void exit_analyse(const struct generated_frame *frame, bool interrupted,
			 const struct span *sampled_code, struct generated_exit *epilogue)
{
	/* Most functions are small, so the first try reads little. */
	const size_t sizes[] = { MIN_PAGE_SIZE, GENERATED_CODE_SIZE };
	struct published_code published = published_code_find(frame, epilogue->pc, interrupted);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct span code = published.may_be_replaced
					   ? published.bytes
					   : code_read(frame, epilogue->pc, sizes[i]);
		struct span now = span_from(&code, sampled_code->address);

		/* The process has ended, or has changed this code since the sample. */
		if (sampled_code->size &&
		    (!now.data ||
		     memcmp(now.data, sampled_code->data, MIN(now.size, sampled_code->size)) != 0))
			code = *sampled_code;
		generated_exit_find(frame->analysis, frame->arch, &code, interrupted, epilogue);
		if (epilogue->kind > EXIT_UNREACHED || code.size < sizes[i] / 2)
			return;
	}
}

/*
 * Whether the function, at the stack pointer @sp, has saved the frame pointer at the address that
 * the frame pointer now holds.
 */
static bool exit_passes_record(const struct generated_frame *frame,
			       const struct generated_exit *epilogue, uint64_t sp)
{
	uint64_t record;

	return (epilogue->kind == EXIT_BY_SP || epilogue->kind == EXIT_UNREACHED) &&
	       epilogue->fp_offset != EXIT_UNSAVED &&
	       registers_get(frame->registers, frame->arch->fp, &record) &&
	       arch_data_address(frame->arch, record) == sp + epilogue->size + epilogue->fp_offset;
}

/* Whether leaving by @epilogue would give a return address, and the frame pointer as it is now. */
static bool exit_keeps_frame_pointer(const struct generated_frame *frame,
				     const struct generated_exit *epilogue)
{
	const struct arch *arch = frame->arch;
	const struct registers *registers = frame->registers;
	uint64_t cfa = registers->value[arch->sp] + epilogue->size, pc, fp, saved_fp;

	if (epilogue->fp_offset != EXIT_UNSAVED && arch->frame_chain == FRAME_CHAIN_RECORDS &&
	    !(registers_get(registers, arch->fp, &fp) &&
	      word_read(frame, cfa + epilogue->fp_offset, &saved_fp) && fp == saved_fp))
		return false;
	return (epilogue->return_offset == EXIT_UNSAVED
			? registers_get(registers, arch->link, &pc)
			: word_read(frame, cfa + epilogue->return_offset, &pc)) &&
	       is_return_address(frame, pc);
}

/*
 * A dispatch stub only jumps on, so its code shows no return. It is proved to be one if the word on
 * top of the stack returns to a function whose frame reaches from there exactly to the record.
 */
static bool is_called_stub(const struct generated_frame *frame, struct row *row)
{
	const struct arch *arch = frame->arch;
	const struct span none = { 0 };
	uint64_t sp = frame->registers->value[arch->sp], pc;
	const struct unwind_input *input = frame->input;
	struct generated_frame above = *frame;
	struct code_region region;

	if (!frame->interrupted || arch_has_link_register(arch) || !word_read(frame, sp, &pc) ||
	    !is_return_address(frame, pc) || !input->find_region(input->context, pc, &region) ||
	    region.module)
		return false;
	above.region = &region;

	struct generated_exit *caller = exit_lookup(&above, pc, false, &none);

	if (caller->kind < EXIT_NOT_FOUND)
		exit_analyse(&above, false, &none, caller);
	if (!exit_passes_record(frame, caller, sp + arch->word_size))
		return false;
	generated_exit_row(arch,
			   &(struct generated_exit){ .size = arch->word_size,
						     .return_offset = -arch->word_size,
						     .fp_offset = EXIT_UNSAVED },
			   row);
	return true;
}

/* Returns RECORD_UNKNOWN if @epilogue does not decide the question. */
static enum record_owner record_owner_by_exit(const struct generated_frame *frame,
					      const struct generated_exit *epilogue,
					      struct row *row)
{
	const struct arch *arch = frame->arch;

	if (epilogue->kind == EXIT_LEAF_BY_FP) {
		generated_exit_row(arch, epilogue, row);
		return RECORD_IS_OLDER;
	}
	if (epilogue->kind == EXIT_BY_RECORD || epilogue->kind == EXIT_NOT_FOUND)
		return epilogue->kind == EXIT_BY_RECORD ? RECORD_IS_OWN : RECORD_UNKNOWN;
	if (arch->frame_chain == FRAME_CHAIN_BACK
		    ? epilogue->size && epilogue->return_offset != EXIT_UNSAVED
		    : exit_passes_record(frame, epilogue, frame->registers->value[arch->sp]))
		return RECORD_IS_OWN;

	bool keeps_fp = exit_keeps_frame_pointer(frame, epilogue);

	/* With an uncertain stack pointer, the offsets may miss the record and find stale words. */
	if (frame->sp_is_uncertain && epilogue->fp_offset != EXIT_UNSAVED)
		return keeps_fp ? RECORD_UNKNOWN : RECORD_IS_OWN;
	/* With a link register, a callee's record gives only a lower bound of the stack pointer. */
	if (!keeps_fp || epilogue->kind == EXIT_UNREACHED ||
	    (frame->sp_is_uncertain && arch_has_link_register(arch)))
		return RECORD_UNKNOWN;
	generated_exit_row(arch, epilogue, row);
	return RECORD_IS_OLDER;
}

enum record_owner generated_record_check(const struct generated_frame *frame, struct row *row)
{
	if (frame->arch->frame_chain == FRAME_CHAIN_BACK && !frame->interrupted)
		return RECORD_IS_OWN;

	uint64_t pc = frame->registers->value[SLOT_PC] & frame->code_address_mask;
	struct generated_exit *cached =
		exit_lookup(frame, pc, frame->interrupted, &frame->sampled_code);
	/* Reading code is slow, but it is worth it for a return address that recurs. */
	bool is_worth_reading = cached->kind == EXIT_SEEN && !frame->interrupted;

	if (cached->kind < EXIT_NOT_FOUND) {
		cached->kind = EXIT_SEEN;
		if (!is_worth_reading && !may_skip_a_caller(frame, UINT64_MAX))
			return RECORD_IS_OWN;
		exit_analyse(frame, frame->interrupted, &frame->sampled_code, cached);
	}

	enum record_owner owner = record_owner_by_exit(frame, cached, row);

	if (owner != RECORD_UNKNOWN)
		return owner;
	if (!may_skip_a_caller(frame, SLOT_BIT(frame->arch->link) | cached->return_registers))
		return RECORD_IS_OWN;
	return cached->kind <= EXIT_UNREACHED && is_called_stub(frame, row) ? RECORD_IS_OLDER
									    : RECORD_UNKNOWN;
}
