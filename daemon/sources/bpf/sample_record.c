#include "daemon/sources/bpf/sample_record.h"

#include "daemon/sources/bpf/kernel_code.h"

#define IN_ORDER                                                                                   \
	{                                                                                          \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,  \
			23, 24, 25, 26, 27, 28, 29, 30, 31                                         \
	}
#define ARM64_PSTATE_WORD 33
#define PSTATE_THUMB 0x20
#define CACHE_LINE_SIZE 64
#define PREFETCH_LIMIT (16 << 10)

/* Which words of pt_regs hold what the unwinder wants. Word 0 means none, except in `general`. */
struct register_layout {
	const struct arch *arch;
	uint8_t general[SLOT_EXTRA];
	uint8_t extra;
	/* The number of the system call in progress; those of sigreturn; the instruction's size. */
	uint8_t system_call;
	uint16_t signal_returns[2];
	uint8_t system_call_size;
};

static const struct register_layout layouts[ABI_COUNT] = {
	/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 */
	[ABI_X86_64] = { &arch_x86_64,
			 { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 },
			 0,
			 15,
			 { 15, 15 },
			 2 },
	/* eax, ecx, edx, ebx, esp, ebp, esi, edi */
	[ABI_I386] = { &arch_i386, { 10, 11, 12, 5, 19, 4, 13, 14 }, 0, 15, { 119, 173 }, 2 },
	[ABI_ARM64] = { &arch_arm64, IN_ORDER, 0, 35, { 139, 139 }, 4 },
	[ABI_ARM] = { &arch_arm, IN_ORDER, 0, 35, { 119, 173 }, 4 },
	[ABI_PPC64LE] = { &arch_ppc64le, IN_ORDER, .extra = 36 },
};

bool sample_parse(struct sample *sample, const struct span *bytes)
{
	struct cursor c = cursor_at(bytes, 0);

	/* Another CPU wrote it. A walk would miss the cache at each frame, one after another. */
	for (size_t at = 0; at < bytes->size && at < PREFETCH_LIMIT; at += CACHE_LINE_SIZE)
		__builtin_prefetch(bytes->data + at);
	sample->record = (const struct sample_record *)cursor_take(&c, sizeof(*sample->record));
	if (!sample->record || sample->record->abi >= ABI_COUNT)
		return false;
	sample->interrupted = sample->record->has_interrupted
				      ? (const uint64_t *)cursor_take(&c, INTERRUPTED_SIZE)
				      : NULL;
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
	registers_set(&input->registers, SLOT_PC, record->pc);
	if (!arch)
		return;

	struct registers *registers = &input->registers;
	uint32_t system_call = record->registers[layout->system_call];
	bool thumb =
		record->abi == ABI_ARM && (record->registers[ARM64_PSTATE_WORD] & PSTATE_THUMB);
	uint64_t pc = arch_word(arch, record->pc);

	for (unsigned int slot = 0; slot < arch->general_count; slot++)
		registers_set(registers, slot,
			      arch_word(arch, record->registers[layout->general[slot]]));
	registers->value[arch->sp] &= ~arch->tag_mask;
	if (layout->extra)
		registers_set(registers, SLOT_EXTRA, record->registers[layout->extra]);
	if (arch->extra_is_vector_length && record->vector_granules)
		registers_set(registers, SLOT_EXTRA, record->vector_granules);
	if (arch->extra_is_vector_length)
		input->streaming_granules = record->streaming_granules;
	if (record->has_code)
		input->code = (struct span){ record->code, sizeof(record->code), pc };

	/* sigreturn ends its trampoline, so the address after it may be another function's. */
	if (layout->system_call &&
	    (system_call == layout->signal_returns[0] || system_call == layout->signal_returns[1]))
		pc -= thumb ? 2 : layout->system_call_size;
	registers_set(registers, SLOT_PC, pc | thumb);
}

size_t sample_kernel_frames(const struct sample *sample, const struct kernel_code *code,
			    struct frame *frames)
{
	size_t count = 0;

	for (size_t i = 0; i < sample->record->kernel_frame_count; i++) {
		uint64_t address = kernel_frame_address(sample->kernel_frames, i);

		if (address)
			frames[count++] = kernel_code_frame(code, address);
	}
	return count;
}
