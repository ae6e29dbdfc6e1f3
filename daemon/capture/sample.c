#include "daemon/capture/sample.h"

/* For each slot of the unwinder, the word of pt_regs that holds it. */
struct register_layout {
	const struct arch *arch;
	uint8_t pc;
	uint8_t general[SLOT_EXTRA];
};

static const struct register_layout layouts[ABI_COUNT] = {
	/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 */
	[ABI_X86_64] = { &arch_x86_64,
			 16,
			 { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 } },
	/* eax, ecx, edx, ebx, esp, ebp, esi, edi */
	[ABI_I386] = { &arch_i386, 16, { 10, 11, 12, 5, 19, 4, 13, 14 } },
};

bool sample_parse(struct sample *sample, const struct span *bytes)
{
	struct cursor c = cursor_at(bytes, 0);

	sample->record = (const struct sample_record *)cursor_take(&c, sizeof(*sample->record));
	if (!sample->record || sample->record->abi >= ABI_COUNT)
		return false;
	sample->kernel_frames = (const uint64_t *)cursor_take(
		&c, sample->record->kernel_frame_count * sizeof(uint64_t));

	sample->segments.count = 0;
	while (cursor_left(&c)) {
		uint64_t address = cursor_uint(&c, 8), size = cursor_uint(&c, 8);

		array_append(&sample->segments,
			     (struct span){ cursor_take(&c, size), size, address });
	}
	return !c.failed;
}

void sample_unwind_input(const struct sample *sample, struct unwind_input *input)
{
	const struct sample_record *record = sample->record;
	const struct register_layout *layout = &layouts[record->abi];
	const struct arch *arch = layout->arch;

	*input = (struct unwind_input){
		.arch = arch,
		.stack = { sample->segments.items, sample->segments.count },
		.stack_cut = record->stack_cut,
		.process_origin = record->process_origin,
		.thread_origin = record->thread_origin,
	};
	if (!arch)
		return;
	for (unsigned int slot = 0; slot < arch->general_count; slot++)
		registers_set(&input->registers, slot,
			      arch_word(arch, record->registers[layout->general[slot]]));
	registers_set(&input->registers, SLOT_PC, arch_word(arch, record->registers[layout->pc]));
}
