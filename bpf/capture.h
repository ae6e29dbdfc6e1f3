/*
 * Takes one sample of the current task, whatever triggered it: puts a struct sample_record together
 * in this CPU's slot, and copies it into the ring. The programs that call it are in sources/.
 */
#pragma once

#include "bpf/filter.h"
#include "bpf/kernel_names.h"
#include "bpf/ring.h"
#include "bpf/stack/live.h"
#include "bpf/wake.h"

#if KERNEL_STACK_OMITS_CALLERS
#include "bpf/arch/arm64_callers.h"
#endif

static inline bool is_kernel_thread(struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER);
}

/* In mid-exec, the registers and the memory can belong to two different programs. */
static inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !is_kernel_thread(task) && !(task->flags & PF_EXITING) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline void task_capture(struct sample_record *record, struct task_struct *task)
{
	record->time = bpf_ktime_get_ns();
	record->cgroup_id = bpf_get_current_cgroup_id();
	record->pid = task_pid(task);
	record->tid = task_tid(task);
	record->user = bpf_get_current_uid_gid();
	record->cpu = bpf_get_smp_processor_id();
	bpf_get_current_comm(record->thread, COMM_SIZE);
	BPF_CORE_READ_INTO(&record->comm, task, group_leader, comm);
}

/*
 * The verifier lets a program read its context only at constant offsets, so the loop is unrolled.
 */
static __always_inline void interrupted_registers_capture(struct slot *slot,
							  const volatile uint64_t *interrupted)
{
	slot->record.has_interrupted = bpf_config.interrupted_registers != 0;
	if (!bpf_config.interrupted_registers)
		return;
#pragma unroll
	for (int i = 0; i < EVENT_REGS_WORDS; i++)
		((uint64_t *)slot->data)[i] = interrupted[i];
}

/* Returns false if the ring has no room for the frames' names. */
static __always_inline bool kernel_stack_capture(struct slot *slot, void *context,
						 const volatile uint64_t *interrupted)
{
	struct sample_record *record = &slot->record;
	long size = 0;

	record->kernel_stack_has_link_register = KERNEL_STACK_HAS_LINK_REGISTER;
	record->kernel_stack_cut = false;
	/* In user mode the helper would find no frame, and yet clear the whole buffer. */
	if (bpf_config.kernel_frames && !arch_is_user_mode(interrupted)) {
		size = bpf_get_stack(context, kernel_frames_of(slot), MAX_KERNEL_FRAMES * 8, 0);
		record->kernel_stack_cut = size <= 0 || size >= bpf_config.max_kernel_frames * 8;
	}
	if (size < 0)
		size = 0;
	record->kernel_frame_count = size / 8ul;
#if KERNEL_STACK_OMITS_CALLERS
	if (size)
		kernel_callers_add(interrupted[PT_REGS_FP], interrupted[PT_REGS_LINK],
				   interrupted[PT_REGS_SP], interrupted[PT_REGS_PC]);
#endif
	return !size || kernel_names_send();
}

static __always_inline void user_state_capture(struct slot *slot, struct task_struct *task,
					       struct task_state *state)
{
	struct sample_record *record = &slot->record;

	user_registers_read(task, record->registers);
	record->abi = arch_abi(record->registers);
	record->pc = arch_pc(record->registers);
	record->vector_granules = arch_vector_granules(task);
	record->streaming_granules = arch_streaming_granules(task);
	record->process_origin = task->mm->start_stack;
	record->thread_origin = state ? state->thread_origin : 0;
	record->thread_origin_pc = state ? state->thread_origin_pc : 0;
	record->has_code =
		!bpf_probe_read_user(record->code, sizeof(record->code), (void *)record->pc);
	copy_live_stacks(slot, task, state);
	runtimes_save_frames(slot, task);
}

static inline bool record_send(struct slot *slot, bool urgent)
{
	uint64_t size = slot->copy.used;

	barrier_var(size);
	if (size > SLOT_DATA_LIMIT(bpf_config.max_stack) + STACK_CHUNK_SIZE)
		size = 0;
	if (ring_output(&samples, &slot->record, sizeof(slot->record) + size, bpf_config.wake_shift,
			urgent))
		return true;
	count(COUNTER_RING_FULL);
	return false;
}

/*
 * Samples @task, which is the current one; @state is its storage, if it has any. @context is that
 * of the program, and @interrupted is the pt_regs within it. Returns whether the sample is in the
 * ring. If it is not, it has been counted as lost.
 */
static __always_inline bool capture(void *context, const volatile uint64_t *interrupted,
				    struct slot *slot, struct task_struct *task,
				    struct task_state *state, uint64_t weight)
{
	struct sample_record *record = &slot->record;
	uint32_t registers_size = bpf_config.interrupted_registers ? INTERRUPTED_SIZE : 0;
	bool has_new_code = false;

	count(COUNTER_SAMPLES);
	record->weight = weight;
	record->abi = ABI_NONE;
	record->stack_cut = false;
	task_capture(record, task);
	interrupted_registers_capture(slot, interrupted);
	/*
	 * Without its own names, the sample could get those of earlier code at the same addresses.
	 */
	if (!kernel_stack_capture(slot, context, interrupted)) {
		count(COUNTER_RING_FULL);
		return false;
	}

	slot->copy = (struct copy_state){ .used = registers_size + record->kernel_frame_count * 8,
					  .segment_end = NO_SEGMENT,
					  .budget = bpf_config.max_stack };
	record->is_between_programs = !is_kernel_thread(task);
	if (has_user_stack(task)) {
		record->is_between_programs = false;
		user_state_capture(slot, task, state);
		has_new_code = should_wake(record->pid, task->mm->exec_vm);
	}
	return record_send(slot, has_new_code);
}
