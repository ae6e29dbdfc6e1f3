/* The programs for tracepoints and uprobes. A USDT probe is a uprobe. */
#pragma once

#include "bpf/sources/hits.h"

static __always_inline uint64_t user_register(uint32_t word)
{
	uint64_t value, *registers = (uint64_t *)bpf_task_pt_regs(bpf_get_current_task_btf());
	uint64_t address;

	/* The verifier allows no arithmetic on the helper's result, but does on a copy. */
	bpf_probe_read_kernel(&address, sizeof(address), &registers);
	bpf_probe_read_kernel(&value, sizeof(value), (void *)address + word * sizeof(value));
	return value;
}

/* A failed call returns an errno, which is never at the start of a page. */
static __always_inline uint64_t mapped_bytes(union probe_site site, uint64_t field)
{
	uint64_t second = user_register(SECOND_ARGUMENT), third = user_register(THIRD_ARGUMENT);
	uint64_t from = 0, to = third ? second : 0; /* a mapping without rights only reserves */
	uint64_t last = (1ul << bpf_config.page_shift) - 1;

	if (site.kind == ARGUMENT_BRK) {
		from = bpf_get_current_task_btf()->mm->brk;
		to = field;
	} else if (!field || field & last) {
		return 0;
	} else if (site.kind == ARGUMENT_MREMAP) {
		from = second;
		to = third;
	}
	return to > from ? ((to + last) & ~last) - ((from + last) & ~last) : 0;
}

/* Returns 0 for a negative value. @record is the address of a tracepoint's record. */
__noinline int site_value_read(uint64_t cookie, uint64_t record, struct hit_record *hit)
{
	union probe_site site = { .cookie = cookie };
	uint64_t size = site.size < 0 ? -site.size : site.size, value = 0;

	barrier_var(size);
	if (!hit || size > sizeof(value) || site.kind == ARGUMENT_NONE)
		return 0;
	if (site.kind == ARGUMENT_CONSTANT)
		value = site.offset;
	else if (site.kind == ARGUMENT_REGISTER)
		value = user_register(site.word);
	else if (site.kind == ARGUMENT_MEMORY)
		bpf_probe_read_user(&value, size, (void *)user_register(site.word) + site.offset);
	else
		bpf_probe_read_kernel(&value, size, (void *)record + site.offset);
	if (site.kind >= ARGUMENT_MMAP) {
		hit->measure = MEASURE_MAPPED;
		hit->value = mapped_bytes(site, value);
		return 0;
	}
	value <<= 64 - 8 * size;
	hit->value = site.size < 0 && (long)value < 0 ? 0 : value >> (64 - 8 * size);
	return 0;
}

static __always_inline void probe_take(void *context, uint64_t record, enum hook_frames frames)
{
	union probe_site site = { .cookie = bpf_get_attach_cookie(context) };

	if (site.generation != variables.probe_generation)
		return;

	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	struct hit_record hit = { 0 };

	count(COUNTER_ALL_HITS);
	if (!is_selected(task, state))
		return;
	site_value_read(site.cookie, record, &hit);
	if (hit.measure == MEASURE_MAPPED) {
		if (!hit.value)
			return;
		frames = HOOK_NO_FRAMES;
	}

	struct slot *slot = hit_pick(&hit) ? sample_begin() : NULL;

	if (slot)
		hit_finish(slot, capture_at_hook(slot, context, frames, task, 0), &hit, task,
			   state);
}

/* With any other result, the kernel would hide the event from all other users of perf. */
SEC("tracepoint")
int take_tracepoint(void *context)
{
	uint64_t record = 0;

	if (bpf_config.weighs_hits)
		bpf_probe_read_kernel(&record, sizeof(record), &context);
	probe_take(context, record, bpf_config.kernel_frames ? HOOK_FRAMES : HOOK_NO_FRAMES);
	return 1;
}

SEC("kprobe")
int take_uprobe(void *context)
{
	probe_take(context, 0, HOOK_NO_FRAMES);
	return 0;
}
