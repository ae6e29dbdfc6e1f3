#include "daemon/capture/sample.h"

#define X86_SYSTEM_CALL_SIZE 2

/* For each slot of the unwinder, the word of pt_regs that holds it. */
struct register_layout {
	const struct arch *arch;
	uint8_t pc;
	uint8_t general[SLOT_EXTRA];
	/* The word that names the system call in progress, and the numbers of sigreturn. */
	uint8_t system_call;
	uint16_t signal_returns[2];
};

static const struct register_layout layouts[ABI_COUNT] = {
	/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 */
	[ABI_X86_64] = { &arch_x86_64,
			 16,
			 { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 },
			 15,
			 { 15, 15 } },
	/* eax, ecx, edx, ebx, esp, ebp, esi, edi */
	[ABI_I386] = { &arch_i386, 16, { 10, 11, 12, 5, 19, 4, 13, 14 }, 15, { 119, 173 } },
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
		.thread_origin_pc = record->thread_origin_pc,
		.go = { record->go.start, record->go.end, record->go.sp, record->go.pc,
			record->go.link, record->go.system_sp },
	};
	if (!arch)
		return;
	for (unsigned int slot = 0; slot < arch->general_count; slot++)
		registers_set(&input->registers, slot,
			      arch_word(arch, record->registers[layout->general[slot]]));

	uint64_t pc = arch_word(arch, record->registers[layout->pc]);
	uint64_t system_call = record->registers[layout->system_call];

	if (record->has_code)
		input->code = (struct span){ record->code, sizeof(record->code), pc };
	/* sigreturn ends its trampoline, so the address after it may be another function's. */
	if (layout->system_call &&
	    (system_call == layout->signal_returns[0] || system_call == layout->signal_returns[1]))
		pc -= X86_SYSTEM_CALL_SIZE;
	registers_set(&input->registers, SLOT_PC, pc);
}
