#include "unwind/code/entry_code.h"

#define ENTRY_CODE_MAX_INSTRUCTIONS 64

/*
 * @instruction follows a call in entry code. On the architectures with a link register, glibc ends
 * that code by calling abort(), in case main's caller returns.
 */
static bool is_call_of_abort(const struct module *module, const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL && arch_has_link_register(module->arch);
}

bool location_is_entry_code(const struct code_location *location)
{
	const struct module *module = location->module;
	struct span code = module_segment(module, module->entry);
	uint64_t address = module->entry, next_function = UINT64_MAX;
	bool follows_call = false;

	for (int i = 0; i < ENTRY_CODE_MAX_INSTRUCTIONS && address && address <= location->pc &&
			address < next_function;
	     i++) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		if (location->interrupted && address == location->pc)
			return true;
		address += instruction.size;
		if (instruction.flow == FLOW_CALL && !location->interrupted &&
		    address == location->pc)
			return true;
		if (follows_call && is_call_of_abort(module, &instruction))
			break;
		follows_call = instruction.flow == FLOW_CALL;
		/* musl's entry code calls the function after it, which never returns. */
		if (instruction.flow == FLOW_CALL && instruction.target >= address &&
		    instruction.target < next_function)
			next_function = instruction.target;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL &&
		    !instruction.conditional)
			break;
	}
	return false;
}

uint64_t entry_code_end(const struct module *module)
{
	struct span code = module_segment(module, module->entry);
	uint64_t address = module->entry;
	bool follows_call = false;

	for (int i = 0; i < ENTRY_CODE_MAX_INSTRUCTIONS; i++) {
		struct instruction instruction;

		module->arch->instructions->decode(&code, address, &instruction);
		address += instruction.size;
		if (follows_call &&
		    (instruction.flow == FLOW_STOP || is_call_of_abort(module, &instruction)))
			return address;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL)
			break;
		follows_call = instruction.flow == FLOW_CALL;
	}
	return 0;
}
