#include "unwind/signal_frame.h"

static bool trampoline_matches(const struct signal_trampoline *trampoline, const struct span *code,
			       const struct code_location *location)
{
	/* A handler returns to the first instruction; an interrupt can come at any of them. */
	size_t last = location->interrupted ? trampoline->last : 0;

	for (size_t offset = trampoline->entry; offset <= last; offset++) {
		struct span start = span_from(
			code, lookup_address(location->module->arch, location->pc, true) - offset);

		if (start.data && start.size >= trampoline->code_size &&
		    !memcmp(start.data, trampoline->code, trampoline->code_size))
			return true;
	}
	return false;
}

bool signal_frame_row(const struct code_location *location, const struct span *code,
		      struct row *row)
{
	const struct arch *arch = location->module->arch;

	for (size_t i = 0; i < arch->trampoline_count; i++) {
		const struct signal_trampoline *trampoline = &arch->trampolines[i];

		if (!trampoline_matches(trampoline, code, location))
			continue;

		*row = (struct row){
			.cfa = { RULE_IS_REGISTER, arch->sp, .offset = trampoline->context_offset },
			.return_slot = SLOT_PC,
			.interrupts = true,
			.has_synthetic_return = true,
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

bool location_is_trampoline(const struct code_location *location)
{
	struct span code = module_segment(location->module, location->pc);
	struct row row;

	return signal_frame_row(location, &code, &row);
}
