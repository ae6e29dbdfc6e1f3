#include "daemon/runtimes/hotspot/codelets.h"

#include <sys/param.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#define MAX_INTERPRETER_SIZE (2 << 20)
#define X86_TRAP 0xcc
#define ENTRY_DESCRIPTION "method entry point"
#define LAST_DESCRIPTION "deoptimization entry points"

static void range_add(struct codelets *codelets, uint64_t address, enum codelet_state state)
{
	if (codelets->count && codelets->ranges[codelets->count - 1].state == state)
		return;
	if (codelets->count < MAX_CODELET_RANGES)
		codelets->ranges[codelets->count++] =
			(struct codelet_range){ address - codelets->start, state };
}

static bool has_effect(const struct instruction *instruction, enum effect_kind kind,
		       unsigned int slot, unsigned int base)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind == kind && effect->slot == slot && effect->base == base)
			return true;
	}
	return false;
}

/*
 * Reads the instructions in the order of their addresses. That is enough, because each slow path of
 * a codelet lies in a stretch that has the same frame.
 */
static void codelet_scan(struct codelets *codelets, const struct jvm_convention *convention,
			 const struct span *code, enum codelet_state state)
{
	const struct arch *arch = convention->arch;
	enum codelet_state in_frame = MAX(state, CODELET_IN_FRAME);
	bool has_inner_frame = false, has_released = false;

	for (uint64_t address = code->address; span_contains(code, address, 1);) {
		struct instruction instruction;

		range_add(codelets, address, state);
		arch->instructions->decode(code, address, &instruction);
		address += instruction.size ?: arch->instructions->alignment;
		has_released |= has_effect(&instruction, EFFECT_SET, arch->sp, arch->fp);

		bool enters = has_effect(&instruction, EFFECT_SET, arch->fp, arch->sp);
		bool leaves = has_effect(&instruction, EFFECT_LOAD, arch->fp, arch->sp) &&
			      take_replacing(has_released, false);

		if (state == CODELET_ENTERING) {
			state = enters ? CODELET_BUILDING : state;
		} else if (state == CODELET_BUILDING) {
			if (has_effect(&instruction, EFFECT_STORE, convention->sender_sp, arch->sp))
				state = in_frame;
		} else if (state == CODELET_LEAVING) {
			if (!instruction.conditional && instruction.flow > FLOW_CALL)
				state = in_frame;
		} else if (enters) {
			has_inner_frame = true;
		} else if (leaves && !take_replacing(has_inner_frame, false)) {
			state = CODELET_LEAVING;
		}
	}
}

/* The code follows a codelet's header, at a multiple of 8 or more. */
static struct span code_after_padding(struct span codelet, size_t header_size)
{
	size_t offset = header_size;

	while (offset < codelet.size && (!codelet.data[offset] || codelet.data[offset] == X86_TRAP))
		offset++;
	return span_from(&codelet, codelet.address + offset - offset % JVM_WORD);
}

bool codelets_read(struct codelets *codelets, struct jvm_memory *memory,
		   const struct vm_structs *structs, const struct jvm_convention *convention)
{
	int32_t buffer, used, header_size, size_field, description_field, bytecode_field;
	const struct vm_field fields[] = {
		{ &buffer, "StubQueue", "_stub_buffer" },
		{ &used, "StubQueue", "_queue_end" },
		{ &header_size, "InterpreterCodelet", NULL },
		{ &size_field, "InterpreterCodelet", "_size" },
		{ &description_field, "InterpreterCodelet", "_description" },
		{ &bytecode_field, "InterpreterCodelet", "_bytecode" },
	};

	if (!vm_fields_find(structs, fields, ARRAY_SIZE(fields)))
		return false;

	uint64_t queue = vm_static_pointer(memory, structs, "AbstractInterpreter", "_code");
	uint64_t start = jvm_pointer(memory, queue + buffer);
	size_t total = MIN(jvm_uint(memory, queue + used, 4), MAX_INTERPRETER_SIZE);
	scoped_free uint8_t *bytes = new_array(uint8_t, total);
	char description[sizeof(LAST_DESCRIPTION)] = "";

	*codelets = (struct codelets){ .start = start, .end = start + total };
	if (!jvm_read(memory, start, bytes, total))
		return false;
	for (size_t offset = 0, size; offset < total; offset += size) {
		const struct span rest = { bytes + offset, total - offset, start + offset };
		struct cursor sizes = cursor_at(&rest, size_field);
		struct cursor descriptions = cursor_at(&rest, description_field);
		struct cursor bytecodes = cursor_at(&rest, bytecode_field);

		size = cursor_uint(&sizes, 4);
		if (size < JVM_WORD || size > rest.size ||
		    !jvm_text(memory, cursor_uint(&descriptions, JVM_WORD), description,
			      sizeof(description)))
			return false;

		struct span code = code_after_padding(
			(struct span){ rest.data, size, rest.address }, header_size);

		codelet_scan(codelets, convention, &code,
			     text_starts_with(description, ENTRY_DESCRIPTION) ? CODELET_ENTERING
			     : (int32_t)cursor_uint(&bytecodes, 4) >= 0	      ? CODELET_IN_BYTECODE
									      : CODELET_IN_FRAME);
	}
	return !strcmp(description, LAST_DESCRIPTION) && codelets->count &&
	       codelets->count < MAX_CODELET_RANGES;
}

enum codelet_state codelet_state_at(const struct codelets *codelets, uint64_t address)
{
	size_t after = first_index_where(i, codelets->count,
					 codelets->ranges[i].offset > address - codelets->start);

	return codelets->ranges[after ? after - 1 : 0].state;
}
