#include "unwind/source.h"

#include "unwind/dwarf/program.h"

static bool trampoline_matches(const struct signal_trampoline *trampoline, const struct span *code,
			       const struct site *site)
{
	/* A handler returns to the first instruction; an interrupt can find us at any. */
	size_t last = site->interrupted ? trampoline->last : 0;

	for (size_t offset = trampoline->entry; offset <= last; offset++) {
		struct span start = span_from(code, site->pc - offset);

		if (start.size >= trampoline->code_size &&
		    !memcmp(start.data, trampoline->code, trampoline->code_size))
			return true;
	}
	return false;
}

static bool signal_row(const struct site *site, const struct span *code, struct row *row)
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
		return true;
	}
	return false;
}

enum unwind_status site_find_row(const struct site *site, struct row *row)
{
	struct module *module = site->module;
	struct fde fde;
	enum unwind_status status = module_find_fde(module, site_address(site), &fde);

	/* The usual case never touches the code, whose pages we would have to fault in. */
	if (status == UNWIND_OK && site->pc < fde.end && !fde.cie.signal_frame)
		return fde_row(&fde, site_address(site), row);

	struct span code = module_segment(module, site_address(site));

	if (signal_row(site, &code, row))
		return UNWIND_OK;

	if (!site->interrupted && !(status == UNWIND_OK && fde.cie.signal_frame) &&
	    !module->arch->follows_call(&code, site->pc)) {
		uint64_t start;

		/* makecontext and its kin plant a function's address where a fiber would return. */
		if (module_function_start(module, site->pc, &start) && start == site->pc)
			return UNWIND_FIBER_START;
		return UNWIND_BAD_RETURN_ADDRESS;
	}
	return status == UNWIND_OK ? fde_row(&fde, site_address(site), row) : status;
}
