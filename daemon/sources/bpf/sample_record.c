#include "daemon/sources/bpf/sample_record.h"

#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/return_probes.h"

#define IN_ORDER                                                                                   \
	{                                                                                          \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,  \
			23, 24, 25, 26, 27, 28, 29, 30, 31                                         \
	}
#define ARM64_PSTATE_WORD 33
#define PSTATE_THUMB 0x20
#define CACHE_LINE_SIZE 64

/* Which words of pt_regs hold what the unwinder wants. Word 0 means none, except in `general`. */
struct register_layout {
	const struct arch *arch;
	uint8_t general[SLOT_EXTRA];
	uint8_t extra;
	uint8_t system_call;	    /* the word with the number of the system call in progress */
	uint16_t signal_returns[2]; /* the numbers of sigreturn and rt_sigreturn */
	uint8_t system_call_size;   /* of the instruction, in bytes */
};

static const struct register_layout layouts[ABI_COUNT] = {
	[ABI_X86_64] = {
		.arch = &arch_x86_64,
		/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 */
		.general = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 },
		.system_call = 15,
		.signal_returns = { 15, 15 },
		.system_call_size = 2,
	},
	[ABI_I386] = {
		.arch = &arch_i386,
		/* eax, ecx, edx, ebx, esp, ebp, esi, edi */
		.general = { 10, 11, 12, 5, 19, 4, 13, 14 },
		.system_call = 15,
		.signal_returns = { 119, 173 },
		.system_call_size = 2,
	},
	[ABI_ARM64] = {
		.arch = &arch_arm64,
		.general = IN_ORDER,
		.system_call = 35,
		.signal_returns = { 139, 139 },
		.system_call_size = 4,
	},
	[ABI_ARM] = {
		.arch = &arch_arm,
		.general = IN_ORDER,
		.system_call = 35,
		.signal_returns = { 119, 173 },
		.system_call_size = 4,
	},
	[ABI_PPC64LE] = { .arch = &arch_ppc64le, .general = IN_ORDER, .extra = 36 },
};

static void registers_read(const struct sample_record *record, struct user_state *user)
{
	const struct register_layout *layout = &layouts[record->abi];
	const struct arch *arch = layout->arch;
	struct registers *registers = &user->registers;
	uint32_t system_call = record->registers[layout->system_call];
	bool thumb =
		record->abi == ABI_ARM && (record->registers[ARM64_PSTATE_WORD] & PSTATE_THUMB);
	uint64_t word_mask = arch_word(arch, UINT64_MAX), pc = record->pc & word_mask;
	unsigned int count = arch->general_count;

	for (unsigned int slot = 0; slot < count; slot++)
		registers->value[slot] = record->registers[layout->general[slot]] & word_mask;
	registers->known |= SLOT_BIT(count) - 1;
	registers->value[arch->sp] &= ~arch->tag_mask;
	if (layout->extra)
		registers_set(registers, SLOT_EXTRA, record->registers[layout->extra]);
	if (record->abi == ABI_ARM64) {
		if (record->vector_granules)
			registers_set(registers, SLOT_EXTRA, record->vector_granules);
		user->streaming_granules = record->streaming_granules;
	}
	if (record->has_code)
		user->code = (struct span){ record->code, sizeof(record->code), pc };

	/* sigreturn ends its trampoline, so the address after it may be another function's. */
	if (layout->system_call &&
	    (system_call == layout->signal_returns[0] || system_call == layout->signal_returns[1]))
		pc -= thumb ? 2 : layout->system_call_size;
	registers_set(registers, SLOT_PC, pc | thumb);
}

static bool source_section_read(uint32_t tag, const struct span *section,
				struct parsed_sample *parsed, const struct return_probes **probes)
{
	if (tag == SECTION_WAIT && section->size == sizeof(struct wait_record))
		parsed->wait_record = (const void *)section->data;
	else if (tag == SECTION_HIT && section->size == sizeof(struct hit_record))
		parsed->hit_record = (const void *)section->data;
	else if (tag == SECTION_RETURN_PROBES && section->size == sizeof(**probes))
		*probes = (const void *)section->data;
	else
		return tag == SECTION_REMOTE_THREAD;
	return true;
}

/* Reads the sections that make up the rest of the record. */
static bool sections_read(enum sample_abi abi, struct cursor *c, struct parsed_sample *parsed)
{
	const struct return_probes *probes = NULL;

	parsed->segments.count = 0;
	parsed->wait_record = NULL;
	parsed->hit_record = NULL;
	while (cursor_left(c)) {
		const struct section_header *header = (const void *)cursor_take(c, sizeof(*header));
		const uint8_t *data = header ? cursor_take(c, header->size) : NULL;

		if (!data || header->size % sizeof(uint64_t))
			return false;

		struct span section = { data, header->size, header->address };

		if (header->tag == SECTION_STACK)
			array_append(&parsed->segments, section);
		else if (header->tag < SECTION_COUNT)
			parsed->user.sections[header->tag] = section;
		else if (!source_section_read(header->tag, &section, parsed, &probes))
			return false;
	}
	parsed->user.stack =
		(struct stack){ parsed->segments.items, .count = parsed->segments.count };
	if (probes && layouts[abi].arch)
		return_probes_undo(probes, abi, &parsed->user, parsed->segments.items,
				   &parsed->mended_stack);
	return true;
}

static void user_state_read(const struct sample_record *record, struct parsed_sample *parsed)
{
	struct user_state *user = &parsed->user;

	*user = (struct user_state){
		.uid = record->user,
		.arch = layouts[record->abi].arch,
		.stack_cut = record->stack_cut,
		.may_be_on_fiber = record->is_off_own_stack,
		.process_origin = record->process_origin,
		.thread_origin = record->thread_origin,
		.thread_origin_pc = record->thread_origin_pc,
	};
	if (user->arch)
		registers_read(record, user);
	else
		registers_set(&user->registers, SLOT_PC, record->pc);
	parsed->sample.user = user;
}

static void kernel_frames_read(struct kernel_code *kernel, const struct sample_record *record,
			       const uint64_t *addresses, struct parsed_sample *parsed)
{
	struct frame previous = { 0 };

	parsed->kernel_frames.count = 0;
	for (size_t i = 0; i < record->kernel_frame_count; i++) {
		uint64_t address = kernel_frame_address(addresses, i);

		if (!address)
			continue;

		struct frame frame = kernel_code_frame(kernel, address);

		if (!record->kernel_stack_has_link_register || !previous.owner ||
		    !kernel_code_is_stale_link(kernel, &previous, &frame))
			array_append(&parsed->kernel_frames, frame);
		previous = frame;
	}
	parsed->sample.frames = parsed->kernel_frames.items;
	parsed->sample.frame_count = parsed->kernel_frames.count;
}

static void snapshot_read(const struct record_parser *parser, const struct sample_record *record,
			  const uint8_t *words, struct parsed_sample *parsed)
{
	struct snapshot *snapshot = &parsed->snapshot;

	*snapshot = parser->blank_snapshot;
	snapshot->vector_granules = record->abi == ABI_ARM64 ? record->vector_granules : 0;
	memcpy(snapshot->words, words, sizeof(snapshot->words));
	parsed->sample.interrupted = snapshot;
	parsed->sample.awaits_vectors =
		vector_shape_bytes(snapshot->shape) && snapshot_is_user_mode(snapshot);
}

bool sample_record_parse(const struct record_parser *parser, const struct span *bytes,
			 struct parsed_sample *parsed)
{
	struct cursor c = cursor_at(bytes, 0);
	const struct sample_record *record = (const void *)cursor_take(&c, sizeof(*record));

	if (!record)
		return false;
	/* Another CPU wrote the record. Fetch its fixed part and the next line all at once. */
	for (size_t at = 0; at < sizeof(*record) + CACHE_LINE_SIZE; at += CACHE_LINE_SIZE)
		__builtin_prefetch(bytes->data + at);

	const uint8_t *words = record->has_interrupted ? cursor_take(&c, INTERRUPTED_SIZE) : NULL;
	const void *addresses = cursor_take(&c, record->kernel_frame_count * sizeof(uint64_t));

	if (c.failed || record->abi >= ABI_COUNT || record->kernel_frame_count > MAX_KERNEL_FRAMES)
		return false;

	struct sample *sample = &parsed->sample;

	parsed->values[SAMPLE_COUNT] = 1;
	parsed->values[SAMPLE_WEIGHT] = (int64_t)record->weight;
	*sample = (struct sample){
		.source = parser->source,
		.time = record->time,
		.cpu = record->cpu,
		.task = { (int32_t)record->pid, (int32_t)record->tid,
			  .cgroup_id = record->cgroup_id },
		.values = parsed->values,
		.frames_cut = record->kernel_stack_cut,
		.is_between_programs = record->is_between_programs,
	};
	memcpy(sample->task.comm, record->comm, strnlen(record->comm, COMM_SIZE - 1));
	memcpy(sample->task.thread, record->thread, strnlen(record->thread, COMM_SIZE - 1));
	kernel_frames_read(parser->kernel, record, addresses, parsed);
	if (words)
		snapshot_read(parser, record, words, parsed);
	if (record->abi != ABI_NONE)
		user_state_read(record, parsed);
	return sections_read(record->abi, &c, parsed);
}

void parsed_sample_free(struct parsed_sample *parsed)
{
	free(parsed->segments.items);
	free(parsed->kernel_frames.items);
	free(parsed->mended_stack.items);
	free(parsed);
}
