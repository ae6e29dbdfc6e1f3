/*
 * Takes one sample of the current task, whatever triggered it: puts a struct sample_record together
 * in the current slot, and copies it into the ring.
 *
 * A program in sources/ claims a slot, calls capture_at_interrupt() or capture_at_hook(), appends
 * any section of its own, and calls capture_finish().
 */
#pragma once

#include "bpf/filter.h"
#include "bpf/kernel_names.h"
#include "bpf/ring.h"
#include "bpf/stack/live.h"
#include "bpf/stack/uprobes.h"
#include "bpf/wake.h"

#if KERNEL_STACK_OMITS_CALLERS
#include "bpf/arch/arm64_callers.h"
#endif

/* The stack of a raw tracepoint starts with at most this many frames of BPF programs. */
#define MAX_OWN_FRAMES 3

/* uapi/linux/bpf_perf_event.h */
struct bpf_perf_event_data {
	uint64_t regs[EVENT_REGS_WORDS];
	uint64_t sample_period;
};

static inline bool is_kernel_thread(struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER);
}

/* In mid-exec, the registers and the memory can belong to two different programs. */
static inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !is_kernel_thread(task) && !(task->flags & PF_EXITING) &&
	       !BPF_CORE_READ_BITFIELD(task, in_execve);
}

static inline uint64_t alternate_stack_start(struct task_struct *task)
{
	return task->sas_ss_sp & ~TAG_MASK;
}

static __always_inline void comm_copy(char *to, struct task_struct *task)
{
	const uint64_t *words = (const uint64_t *)task->comm;

	((uint64_t *)to)[0] = words[0];
	((uint64_t *)to)[1] = words[1];
}

/* Fills in what is read in the same way for any task. */
static __always_inline void record_begin(struct sample_record *record, struct task_struct *task,
					 uint64_t weight)
{
	record->time = bpf_ktime_get_ns();
	record->weight = weight;
	record->pid = task_pid(task);
	record->tid = task_tid(task);
	record->cpu = bpf_get_smp_processor_id();
	record->abi = ABI_NONE;
	record->stack_cut = record->is_between_programs = record->has_code = false;
	record->is_off_own_stack = false;
	record->has_interrupted = bpf_config.interrupted_registers != 0;
	record->kernel_stack_has_link_register = KERNEL_STACK_HAS_LINK_REGISTER;
	record->kernel_stack_cut = false;
	record->kernel_frame_count = 0;
	comm_copy(record->comm, task->group_leader);
	comm_copy(record->thread, task);
}

static __always_inline void current_record_begin(struct sample_record *record,
						 struct task_struct *task, uint64_t weight)
{
	record_begin(record, task, weight);
	record->cgroup_id = bpf_get_current_cgroup_id();
	record->user = bpf_get_current_uid_gid();
}

/* @size is the result of the helper that has read the frames. */
static __always_inline void kernel_frames_note(struct sample_record *record, long size)
{
	record->kernel_stack_cut = size <= 0 || size >= bpf_config.max_kernel_frames * 8;
	record->kernel_frame_count = size > 0 ? size / 8ul : 0;
}

static __always_inline void kernel_frames_read(struct slot *slot, void *context)
{
	kernel_frames_note(&slot->record, bpf_get_stack(context, kernel_frames_of(slot),
							MAX_KERNEL_FRAMES * 8, 0));
}

/*
 * Call this once the kernel frames are in the slot. It returns false if the ring has no room for
 * their names. Without those, the sample could get the names of earlier code at the same addresses.
 */
static __always_inline bool sections_begin(struct slot *slot)
{
	uint32_t registers_size = bpf_config.interrupted_registers ? INTERRUPTED_SIZE : 0;
	uint32_t frame_count = slot->record.kernel_frame_count;

	slot->copy = (struct copy_state){ .used = registers_size + frame_count * 8,
					  .segment_end = NO_SEGMENT,
					  .budget = bpf_config.max_stack };
	return !frame_count || kernel_names_send();
}

/*
 * Begins a record of @task, which is the current one. @context is that of the program, and
 * @interrupted is the pt_regs within it. Returns as sections_begin() does.
 */
static __always_inline bool capture_at_interrupt(struct slot *slot, void *context,
						 const volatile uint64_t *interrupted,
						 struct task_struct *task, uint64_t weight)
{
	current_record_begin(&slot->record, task, weight);
	/* The verifier lets a program read its context only at constant offsets. */
	if (bpf_config.interrupted_registers) {
#pragma unroll
		for (int i = 0; i < EVENT_REGS_WORDS; i++)
			((uint64_t *)slot->data)[i] = interrupted[i];
	}
	/* In user mode the helper would find no frame, and yet clear the whole buffer. */
	if (bpf_config.kernel_frames && !arch_is_user_mode(interrupted)) {
		kernel_frames_read(slot, context);
#if KERNEL_STACK_OMITS_CALLERS
		if (slot->record.kernel_frame_count)
			kernel_callers_add(interrupted[PT_REGS_FP], interrupted[PT_REGS_LINK],
					   interrupted[PT_REGS_SP], interrupted[PT_REGS_PC]);
#endif
	}
	return sections_begin(slot);
}

enum hook_frames {
	HOOK_NO_FRAMES,
	HOOK_FRAMES,
	HOOK_FRAMES_AFTER_OWN, /* the helper starts at the program that calls it */
};

/* Does the same where nothing was interrupted. The registers of user mode stand in. */
static __always_inline bool capture_at_hook(struct slot *slot, void *context,
					    enum hook_frames frames, struct task_struct *task,
					    uint64_t weight)
{
	uint64_t *addresses = kernel_frames_of(slot);

	current_record_begin(&slot->record, task, weight);
	if (bpf_config.interrupted_registers)
		user_registers_read(task, (uint64_t *)slot->data);
	if (frames != HOOK_NO_FRAMES)
		kernel_frames_read(slot, context);
	for (int i = 0; frames == HOOK_FRAMES_AFTER_OWN && i < MAX_OWN_FRAMES; i++) {
		if (!is_in_kernel_proper(addresses[i]))
			addresses[i] = 0;
	}
	return sections_begin(slot);
}

/* Saves what the kernel knows of user mode. @task has a user stack, and need not be current. */
static __always_inline void user_state_capture(struct slot *slot, struct task_struct *task,
					       const struct task_state *state)
{
	struct sample_record *record = &slot->record;
	struct thread_stacks *thread = &slot->thread;

	user_registers_read(task, record->registers);
	record->abi = arch_abi(record->registers);
	record->pc = arch_pc(record->registers);
	record->vector_granules = arch_vector_granules(task);
	record->streaming_granules = arch_streaming_granules(task);
	record->process_origin = task->mm->start_stack;
	record->thread_origin = state ? state->thread_origin : 0;
	record->thread_origin_pc = state ? state->thread_origin_pc : 0;
	thread->tls_base = arch_tls_base(task, record);
	thread->first_stack_size = task->mm->stack_vm << bpf_config.page_shift;
	/* Thread libraries put a thread's TLS just above its stack. */
	thread->other_top = state && state->on_first_stack ? 0 : thread->tls_base;
	if (record->thread_origin)
		thread->other_top = record->thread_origin + CLONE_SLACK;
	thread->alternate_start = alternate_stack_start(task);
	thread->alternate_size = task->sas_ss_size;
	thread->is_first = task->pid == task->tgid;

	const struct stack_hints *hints = &variables.stack_hints[record->tid % STACK_HINT_THREADS];

	thread->hints[0] = 0;
	if (hints->tid == record->tid)
		__builtin_memcpy(thread->hints, hints->addresses, sizeof(thread->hints));
	uprobes_undo(slot, task);
}

static inline bool record_send(struct slot *slot, bool urgent)
{
	uint64_t size = slot->copy.used;

	barrier_var(size);
	if (size > SLOT_DATA_LIMIT(bpf_config.max_stack) + STACK_CHUNK_SIZE)
		size = 0;
	return ring_output(&samples, &slot->record, sizeof(slot->record) + size,
			   bpf_config.wake_shift, urgent);
}

/*
 * Adds the user stack of @task, whose storage @state may be NULL, and sends the record. Returns
 * false if the ring is full.
 */
static __always_inline bool capture_finish(struct slot *slot, struct task_struct *task,
					   struct task_state *state)
{
	struct sample_record *record = &slot->record;
	bool is_urgent = false;

	if (has_user_stack(task)) {
		user_state_capture(slot, task, state);
		copy_user_memory(slot, state);
#ifdef WALKS_INTERPRETERS
		runtimes_save_frames(slot, recipe_find(task));
#endif
		/* The reader may also have to learn where a thread's other stacks are. */
		is_urgent = should_wake(record->is_off_own_stack ? ~record->tid : record->pid,
					task->mm->exec_vm);
	} else {
		record->is_between_programs = !is_kernel_thread(task);
	}
	return record_send(slot, is_urgent);
}

/* Claims the slot for a sample. If that fails, the sample is counted as lost. */
static __always_inline struct slot *sample_begin(void)
{
	struct slot *slot = slot_claim();

	count(slot ? COUNTER_SAMPLES : COUNTER_SKIPPED);
	return slot;
}

static __always_inline void sample_end(struct slot *slot, bool was_sent)
{
	if (!was_sent)
		count(COUNTER_RING_FULL);
	slot_release(slot);
}
