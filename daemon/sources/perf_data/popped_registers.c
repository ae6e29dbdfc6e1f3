#include "daemon/sources/perf_data/popped_registers.h"

#define MAX_EPILOGUE_INSTRUCTIONS 32

bool register_is_restored(const struct code_location *location, unsigned int slot)
{
	struct span code = module_segment(location->module, location->pc);
	uint64_t address = location->pc;

	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS; i++) {
		struct instruction instruction;

		location->module->arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (instruction.flow != FLOW_NEXT)
			return !instruction.conditional && instruction.flow != FLOW_CALL &&
			       instruction.flow != FLOW_STOP;
		if (instruction_writes(&instruction, slot))
			break;
	}
	return false;
}

size_t popped_registers_find(struct rule_cache *cache, struct process_view *view,
			     const struct arch *arch, const struct registers *registers,
			     struct span *segments)
{
	uint64_t pc = registers->value[SLOT_PC], sp = registers->value[arch->sp], value;
	struct code_region region;
	const struct row *row;
	size_t count = 0;

	if (arch_has_link_register(arch) || !process_find_region(view, pc, &region) ||
	    !region.module || region.module->arch != arch)
		return 0;

	struct code_location location = { region.module, pc - region.bias, true };

	if (rule_cache_row(cache, &location, &row) != UNWIND_OK ||
	    row->cfa.kind != RULE_IS_REGISTER || row->cfa.slot != arch->sp)
		return 0;
	for (unsigned int slot = 0; slot < arch->general_count; slot++) {
		int64_t offset = (int64_t)row->cfa.offset + row->rules[slot].offset;

		/* A caller's frame is found only from a register that points into the stack. */
		if (row->rules[slot].kind == RULE_AT_CFA && offset < 0 &&
		    registers_get(registers, slot, &value) && value > sp &&
		    register_is_restored(&location, slot))
			segments[count++] = (struct span){ (const uint8_t *)&registers->value[slot],
							   arch->word_size, sp + offset };
	}
	return count;
}
