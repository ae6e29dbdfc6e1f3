#include "unwind/row_source.h"

#include "unwind/code/exit.h"
#include "unwind/frame_pointer/frame_record.h"
#include "unwind/tables/dwarf/exception.h"
#include "unwind/tables/dwarf/program.h"
#include "unwind/tables/dwarf/realigned.h"
#include "unwind/tables/ehabi/exception.h"
#include "unwind/tables/ehabi/program.h"
#include "unwind/tables/go/frames.h"

/*
 * The most instructions that a prologue or an epilogue has after it moves the stack pointer.
 * With SVE, it can have 28 registers to save or restore.
 */
#define MAX_CFI_LAG 40
/* And before it: POWER has 18 general, 18 floating-point and 12 vector registers to save. */
#define MAX_CFI_LEAD 72
/* How far back we look for an epilogue that the CFI has left out. */
#define MAX_EPILOGUE_DISTANCE 256

static bool trampoline_matches(const struct signal_trampoline *trampoline, const struct span *code,
			       const struct code_location *site)
{
	/* A handler returns to the first instruction; an interrupt can find us at any. */
	size_t last = site->interrupted ? trampoline->last : 0;

	for (size_t offset = trampoline->entry; offset <= last; offset++) {
		struct span start = span_from(
			code, lookup_address(site->module->arch, site->pc, true) - offset);

		if (start.data && start.size >= trampoline->code_size &&
		    !memcmp(start.data, trampoline->code, trampoline->code_size))
			return true;
	}
	return false;
}

static bool signal_row(const struct code_location *site, const struct span *code, struct row *row)
{
	const struct arch *arch = site->module->arch;

	for (size_t i = 0; i < arch->trampoline_count; i++) {
		const struct signal_trampoline *trampoline = &arch->trampolines[i];

		if (!trampoline_matches(trampoline, code, site))
			continue;

		*row = (struct row){
			.cfa = { RULE_IS_REGISTER, arch->sp, .offset = trampoline->context_offset },
			.return_slot = SLOT_PC,
			.interrupts = true,
			.planted = true,
		};
		for (int word = 0; word < trampoline->slot_count; word++) {
			if (trampoline->slots[word] != SLOT_NONE)
				row->rules[trampoline->slots[word]] =
					(struct rule){ RULE_AT_CFA,
						       .offset = word * arch->word_size };
		}
		if (trampoline->computed.size)
			row->rules[trampoline->computed.slot] = (struct rule){
				RULE_IS_EXPRESSION,
				.expression_size = trampoline->computed.size,
				.expression = trampoline->computed.expression,
			};
		return true;
	}
	return false;
}

bool location_is_trampoline(const struct code_location *site)
{
	struct span code = module_segment(site->module, site->pc);
	struct row row;

	return signal_row(site, &code, &row);
}

static bool is_thread_start(const struct code_location *site, const struct span *code)
{
	const struct span *signature = &site->module->arch->thread_start;
	struct span before = span_from(code, site->pc - signature->size);

	return signature->size && before.data && before.size >= signature->size &&
	       !memcmp(before.data, signature->data, signature->size);
}

enum cfi_lag {
	LAG_NONE,
	LAG_HERE,
	LAG_EARLIER, /* in code that lies before the site, but need not lead to it */
};

/* Whether an instruction before the site changed the register that the CFA hangs on, unsaid. */
static enum cfi_lag cfi_lag(const struct code_location *site, const struct fde *fde,
			    const struct rule *cfa)
{
	const struct arch *arch = site->module->arch;
	struct span code = module_segment(site->module, site->pc);
	unsigned int base = cfa->kind == RULE_IS_REGISTER ? cfa->slot : arch->sp;
	uint64_t address = site->pc;
	enum cfi_lag lag = LAG_HERE;

	for (int i = 0;
	     i < MAX_EPILOGUE_DISTANCE && lookup_address(arch, address, true) > fde->start; i++) {
		struct instruction instruction;
		struct row before;

		address = instruction_previous(arch->instructions, &code, address);
		arch->instructions->decode(&code, address, &instruction);
		if (instruction.flow != FLOW_NEXT || i >= MAX_CFI_LAG)
			lag = LAG_EARLIER;
		if (!instruction_writes(&instruction, base) || instruction.flow == FLOW_CALL)
			continue;
		if (fde_row(fde, lookup_address(arch, address, true), &before) == UNWIND_OK &&
		    !memcmp(&before.cfa, cfa, sizeof(*cfa)))
			return lag;
		break;
	}
	return LAG_NONE;
}

static bool has_no_frame(const struct arch *arch, const struct row *row)
{
	return row->cfa.kind == RULE_IS_REGISTER && row->cfa.slot == arch->sp && !row->cfa.offset &&
	       row->rules[row->return_slot].kind == RULE_SAME;
}

/* For POWER, clang may describe the whole frame before the stores and the stdu that make it. */
static bool cfi_leads(const struct code_location *site, const struct fde *fde,
		      const struct rule *cfa)
{
	const struct arch *arch = site->module->arch;
	struct span code = module_segment(site->module, site->pc);
	uint64_t address = site->pc;

	if (arch->frame_chain != FRAME_CHAIN_BACK || cfa->slot != arch->sp || !cfa->offset)
		return false;
	for (int i = 0; i < MAX_CFI_LEAD && address < fde->end; i++) {
		struct instruction instruction;
		struct row after;

		arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (instruction.flow != FLOW_NEXT)
			break;
		if (instruction_writes(&instruction, arch->sp))
			return fde_row(fde, address, &after) == UNWIND_OK &&
			       !memcmp(&after.cfa, cfa, sizeof(*cfa));
	}
	return false;
}

/*
 * arm64's PLT pushes two words for the lazy resolver, and glibc's CFI counts them to the caller's
 * frame. Then the return address lies above the CFA, where only POWER has it by right.
 */
static bool cfi_omits_push(const struct code_location *site, const struct fde *fde,
			   const struct row *row)
{
	const struct arch *arch = site->module->arch;
	struct row second;

	if (arch->link == SLOT_NONE || arch->frame_chain == FRAME_CHAIN_BACK || row->interrupts)
		return false;
	/* Its first row does not show it yet. */
	if (site->interrupted && site->pc == fde->start &&
	    fde_row(fde, fde->start + arch->instructions->alignment, &second) == UNWIND_OK)
		row = &second;
	return row->rules[arch->link].kind == RULE_AT_CFA &&
	       row->rules[arch->link].offset == arch->word_size;
}

/*
 * glibc puts small functions behind _start and inside its FDE, which says that there is no caller:
 * i386's thunk that reads the pc, and the jump to main() in arm64's static programs. The entry code
 * never runs on into them, as it ends with a trap or with a call of abort().
 */
static bool is_behind_entry_code(const struct code_location *site, const struct fde *fde,
				 struct function_range *function)
{
	const struct module *module = site->module;

	if (!site->interrupted || fde->start != lookup_address(module->arch, module->entry, true))
		return false;
	*function = (struct function_range){ entry_code_end(module), fde->end, true };
	return function->start && function->start <= site->pc;
}

/*
 * On x86, the libunwind libraries enter an exception handler by writing the address of its landing
 * pad over a return address. The row before that address belongs to unrelated code. A true return
 * address seldom starts a row, so the code is read only then.
 */
static bool is_landing_pad(const struct code_location *site, const struct fde *fde,
			   uint64_t row_end)
{
	return !site->interrupted && fde->cie.has_personality && row_end == site->pc &&
	       row_end < fde->end && !location_follows_call(site);
}

/*
 * glibc's string functions for i386 push registers without saying so, and the CFI then takes one of
 * them for the return address. A way to a return that crosses no call shows the true frame.
 */
static void omitted_push_correct(struct analysis *analysis, const struct code_location *site,
				 struct row *row)
{
	const struct arch *arch = site->module->arch;
	struct span code = module_segment(site->module, site->pc);
	bool crossed_call;
	struct path path;
	struct row found;

	if (row->cfa.kind != RULE_IS_REGISTER || row->cfa.slot != arch->sp || row->interrupts ||
	    row->rules[SLOT_PC].kind != RULE_AT_CFA)
		return;
	path_init(&path, site->pc);
	if (row_from_exit(analysis, arch, &code, &path, &found, &crossed_call) && !crossed_call &&
	    analysis->search.instruction.flow == FLOW_RETURN && found.cfa.slot == arch->sp &&
	    found.rules[SLOT_PC].kind == RULE_AT_CFA && found.cfa.offset > row->cfa.offset)
		*row = found;
}

static enum unwind_status dwarf_row(struct row_sources *sources, const struct code_location *site,
				    const struct fde *fde, struct row *row)
{
	const struct arch *arch = site->module->arch;
	struct function_range function;
	uint64_t row_end;
	enum unwind_status status = fde_row_and_end(fde, location_address(site), row, &row_end);

	if (status == UNWIND_OK && is_landing_pad(site, fde, row_end)) {
		status = fde_row(fde, site->pc, row);
		row->planted = row->inferred = true;
	}
	if (status == UNWIND_OK && site->interrupted)
		realigned_epilogue_correct(site, row);
	if (status == UNWIND_OK && site->interrupted && arch == &arch_i386)
		omitted_push_correct(&sources->analysis, site, row);
	if (status == UNWIND_OK && row->rules[row->return_slot].kind == RULE_UNDEFINED)
		return is_behind_entry_code(site, fde, &function)
			       ? analysis_find_row(&sources->analysis, site, &function, row)
			       : UNWIND_COMPLETE;
	if (status != UNWIND_OK || arch->cfi_accuracy == CFI_EXACT)
		return status;

	/* POWER's entry code has an FDE, which does not say that it has no caller. */
	if (fde->start == lookup_address(arch, site->module->entry, true) &&
	    row->rules[row->return_slot].kind == RULE_SAME && location_is_entry_code(site))
		return UNWIND_NO_INFO;
	if (site->interrupted && row_may_jump_to_handler(arch, fde, site->pc, row))
		return UNWIND_NO_INFO;
	/* Its entry would mislead as well, so the analysis is given none. */
	if (cfi_omits_push(site, fde, row))
		return analysis_find_row(&sources->analysis, site, &(struct function_range){ 0 },
					 row);
	if (!site->interrupted || row->interrupts)
		return UNWIND_OK;

	function = (struct function_range){ fde->start | (site->pc & arch->mode_bits), fde->end,
					    true };

	enum cfi_lag lag = cfi_lag(site, fde, &row->cfa);
	struct row other;

	if (lag == LAG_HERE || cfi_leads(site, fde, &row->cfa))
		return analysis_find_row(&sources->analysis, site, &function, row);
	/* clang puts early exits, which never make the frame, after an epilogue and under its row.
	 */
	if (lag == LAG_EARLIER && fde_row(fde, fde->start, &other) == UNWIND_OK &&
	    has_no_frame(arch, &other) &&
	    analysis_find_row(&sources->analysis, site, &function, &other) == UNWIND_OK &&
	    has_no_frame(arch, &other))
		*row = other;
	return UNWIND_OK;
}

/* Holds a frame that has made a call, and has no table, to what the user said of frame pointers. */
static void frame_pointer_require(const struct unwind_policy *policy,
				  const struct code_location *site, struct row *row)
{
	const struct arch *arch = site->module->arch;
	bool is_thumb = site->pc & arch->mode_bits;
	uint64_t either = SLOT_BIT(arch->fp) | (is_thumb ? SLOT_BIT(arch->other_fp) : 0);
	uint64_t allowed =
		is_thumb && policy->thumb_fp != THUMB_FP_AUTO
			? SLOT_BIT(policy->thumb_fp == THUMB_FP_R7 ? arch->other_fp : arch->fp)
			: either;

	if (policy->method == UNWIND_FRAME_POINTERS) {
		row->required_frame_pointers = allowed;
	} else if (allowed != either) {
		row->required_frame_pointers = allowed;
		row->rival_frame_pointers = either & ~allowed;
	}
}

static enum unwind_status inferred_row(struct row_sources *sources,
				       const struct code_location *site, struct row *row)
{
	const struct arch *arch = site->module->arch;

	/* Entry code has no caller, whatever the instructions after it seem to say. */
	if (sources->policy.method == UNWIND_TABLES || location_is_entry_code(site))
		return UNWIND_NO_INFO;

	if (arch->frame_chain == FRAME_CHAIN_BACK && !site->interrupted) {
		struct span code = module_segment(site->module, location_address(site));

		back_chain_row_after_call(arch, &code, site->pc, row);
		return UNWIND_OK;
	}

	enum unwind_status status = analysis_find_row(&sources->analysis, site, NULL, row);

	/* The sampled function may be a leaf, or in its prologue, and is exempt. */
	if (status == UNWIND_OK && !site->interrupted)
		frame_pointer_require(&sources->policy, site, row);
	return status;
}

static enum unwind_status ehabi_or_inferred_row(struct row_sources *sources,
						const struct code_location *site, struct row *row)
{
	struct ehabi_entry entry;
	struct row at_calls;
	enum unwind_status status = ehabi_find(site->module, location_address(site), &entry);

	if (status == UNWIND_OK)
		status = ehabi_row(&entry, &at_calls);
	/* A function that calls has saved its return address: this entry is a neighbour's. */
	if (status == UNWIND_OK && !site->interrupted &&
	    at_calls.rules[at_calls.return_slot].kind == RULE_SAME)
		status = UNWIND_NO_INFO;
	if (location_is_entry_code(site))
		return UNWIND_NO_INFO;
	/* Linkers say "cannot unwind" of all code that was compiled without tables. */
	if (status == UNWIND_NO_INFO || status == UNWIND_CANNOT_UNWIND)
		return inferred_row(sources, site, row) == UNWIND_OK ? UNWIND_OK : status;

	if (site->interrupted &&
	    analysis_find_row(&sources->analysis, site, NULL, row) == UNWIND_OK)
		return UNWIND_OK;
	if (status != UNWIND_OK)
		return status;

	bool has_no_frame = at_calls.rules[at_calls.return_slot].kind == RULE_SAME &&
			    at_calls.cfa.slot == site->module->arch->sp && !at_calls.cfa.offset;

	if (site->interrupted && !has_no_frame &&
	    !analysis_frame_is_whole(&sources->analysis, site, at_calls.cfa.slot))
		return UNWIND_NO_INFO;
	*row = at_calls;
	return UNWIND_OK;
}

/* Why a return address that follows no call is on the stack. */
static enum unwind_status stray_return(const struct code_location *site)
{
	uint64_t start;

	/* makecontext and its kin plant a function's address where a fiber would return. */
	if (module_function_start(site->module, location_address(site) + 1, &start) &&
	    start == location_address(site) + 1)
		return UNWIND_FIBER_START;

	/* On i386 it plants a place within itself, before which it ends its FDE. */
	struct module *module = site->module;
	struct function_range function;

	if (!module_function_start(module, location_address(site) + 1, &start) &&
	    module->find_function &&
	    module->find_function(module, location_address(site), &function) && function.has_size &&
	    site->pc < function.end && module_function_start(module, function.start, &start))
		return UNWIND_FIBER_START;
	return UNWIND_BAD_RETURN_ADDRESS;
}

enum unwind_status location_find_row(struct row_sources *sources, const struct code_location *site,
				     struct row *row)
{
	struct module *module = site->module;
	uint64_t address = location_address(site);
	struct go_function go_function;
	struct fde fde;
	bool is_go = go_table_find(&module->go, address, &go_function);
	enum unwind_status status = is_go || sources->policy.method == UNWIND_FRAME_POINTERS
					    ? UNWIND_NO_INFO
					    : module_find_fde(module, address, &fde);
	bool is_signal_frame = status == UNWIND_OK && fde.cie.signal_frame;

	/* glibc's trampolines for 32-bit Arm have the FDEs of ordinary functions. */
	bool may_be_trampoline = is_signal_frame || (site->interrupted && module->arch->mode_bits);

	/* The usual case never touches the code, whose pages we would have to fault in. */
	if (status == UNWIND_OK && address + !site->interrupted < fde.end && !may_be_trampoline)
		return dwarf_row(sources, site, &fde, row);

	struct span code = module_segment(module, site->pc);

	if (signal_row(site, &code, row) || ehabi_exception_row(site, &code, row))
		return UNWIND_OK;
	if (is_go)
		return go_find_row(&sources->analysis, site, &go_function, row);
	if (!site->interrupted && !is_signal_frame && !location_follows_call(site))
		return stray_return(site);
	if (status == UNWIND_OK)
		return dwarf_row(sources, site, &fde, row);
	if (!site->interrupted && is_thread_start(site, &code))
		return UNWIND_COMPLETE;
	if (status != UNWIND_NO_INFO)
		return status;
	return module->arm_exidx.size && sources->policy.method != UNWIND_FRAME_POINTERS
		       ? ehabi_or_inferred_row(sources, site, row)
		       : inferred_row(sources, site, row);
}
