// SPDX-License-Identifier: GPL-2.0-only
/* The programs: one takes a sample, four follow tasks and modules, and two answer the daemon. */
#include ARCH_HEADER

#include "bpf/filter.h"
#include "bpf/kernel_names.h"
#include "bpf/ring.h"
#include "bpf/sources/clock_ticks.h"
#include "bpf/sources/thinning.h"
#include "bpf/stack/bounds.h"

#if KERNEL_STACK_OMITS_CALLERS
#include "bpf/arch/arm64_callers.h"
#endif

char LICENSE[] SEC("license") = "GPL";

/* uapi/linux/bpf_perf_event.h */
struct bpf_perf_event_data {
	uint64_t regs[EVENT_REGS_WORDS];
	uint64_t sample_period;
};

/* These are user mode's registers also while the task is in the kernel. */
static inline void user_registers_read(struct task_struct *task, uint64_t *registers)
{
	bpf_probe_read_kernel(registers, PT_REGS_WORDS * sizeof(*registers),
			      (void *)bpf_task_pt_regs(task));
}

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

/* Whether @subject is new to us, or has another @version than when we last asked. */
static inline bool is_news(uint64_t subject, uint64_t version)
{
	uint32_t index = subject * GOLDEN_RATIO_64 >> (64 - ANNOUNCED_BITS);
	uint64_t *last = bpf_map_lookup_elem(&announced, &index),
		 fingerprint = subject ^ version << 32;

	if (!last || *last == fingerprint)
		return false;
	*last = fingerprint;
	return true;
}

static inline bool deliver(struct slot *slot, bool urgent)
{
	uint64_t size = slot->copy.used;

	barrier_var(size);
	if (size > SLOT_DATA_LIMIT(settings.max_stack))
		size = 0;
	if (ring_output(&samples, &slot->record, sizeof(slot->record) + size, settings.wake_shift,
			urgent))
		return true;
	count(COUNTER_RING_FULL);
	return false;
}

/* The verifier lets us read the event only at constant offsets. */
static inline void interrupted_registers_copy(const struct bpf_perf_event_data *event,
					      uint64_t *words)
{
#pragma unroll
	for (int i = 0; i < EVENT_REGS_WORDS; i++)
		words[i] = *(volatile const uint64_t *)&event->regs[i];
}

/* Returns 0 if there is no sample to take. */
static inline uint64_t sample_weight(struct bpf_perf_event_data *event, struct task_struct *task,
				     bool selected)
{
	if (settings.trigger == TRIGGER_CLOCK) {
		if (!clock_tick_begin(event, event->sample_period, task, selected))
			return 0;
		return settings.ticks_per_sample == 1 || hit_weight(settings.ticks_per_sample)
			       ? settings.period
			       : 0;
	}
	if (!selected)
		return 0;
	return settings.trigger == TRIGGER_HIT ? hit_weight(settings.period) : event->sample_period;
}

/* Returns 0, so that perf writes no sample of its own. */
SEC("perf_event")
int take_sample(struct bpf_perf_event_data *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	uint64_t weight = sample_weight(event, task, is_selected(task, state));
	struct slot *slot;

	if (!weight || !(slot = slot_of_this_cpu()))
		return 0;
	count(COUNTER_SAMPLES);

	struct sample_record *record = &slot->record;
	uint32_t registers_size = settings.interrupted_registers ? INTERRUPTED_SIZE : 0;
	long kernel_size = 0;
	bool new_code = false;

	record->time = bpf_ktime_get_ns();
	record->period = weight;
	record->cgroup_id = bpf_get_current_cgroup_id();
	record->pid = task_pid(task);
	record->tid = task_tid(task);
	record->user = bpf_get_current_uid_gid();
	record->cpu = bpf_get_smp_processor_id();
	record->abi = ABI_NONE;
	record->stack_cut = false;
	record->kernel_stack_has_link_register = KERNEL_STACK_HAS_LINK_REGISTER;
	bpf_get_current_comm(record->thread, COMM_SIZE);
	BPF_CORE_READ_INTO(&record->comm, task, group_leader, comm);

	record->has_interrupted = registers_size != 0;
	if (registers_size)
		interrupted_registers_copy(event, (uint64_t *)slot->data);
	/* In user mode the helper would find no frame, and yet clear the whole buffer. */
	record->kernel_stack_cut = false;
	if (settings.kernel_frames && !arch_is_user_mode(event->regs)) {
		kernel_size =
			bpf_get_stack(event, slot->data + registers_size, MAX_KERNEL_FRAMES * 8, 0);
		record->kernel_stack_cut =
			kernel_size <= 0 || kernel_size >= settings.max_kernel_frames * 8;
	}
	if (kernel_size < 0)
		kernel_size = 0;
	record->kernel_frame_count = kernel_size / 8ul;
#if KERNEL_STACK_OMITS_CALLERS
	if (kernel_size)
		kernel_callers_add(event->regs[PT_REGS_FP], event->regs[PT_REGS_LINK],
				   event->regs[PT_REGS_SP], event->regs[PT_REGS_PC]);
#endif
	/* Without its names, the sample could take those of earlier code at the same addresses. */
	if (kernel_size && !kernel_names_send()) {
		count(COUNTER_RING_FULL);
		return 0;
	}
	slot->copy = (struct copy_state){ .used = registers_size + record->kernel_frame_count * 8,
					  .budget = settings.max_stack };

	record->is_between_programs = !is_kernel_thread(task);
	if (has_user_stack(task)) {
		record->is_between_programs = false;
		user_registers_read(task, record->registers);
		record->abi = arch_abi(record->registers);
		record->pc = arch_pc(record->registers);
		record->vector_granules = arch_vector_granules(task);
		record->streaming_granules = arch_streaming_granules(task);
		record->process_origin = task->mm->start_stack;
		record->thread_origin = state ? state->thread_origin : 0;
		record->thread_origin_pc = state ? state->thread_origin_pc : 0;
		record->has_code = !bpf_probe_read_user(record->code, sizeof(record->code),
							(void *)record->pc);
		copy_live_stacks(task, state, record);

		/* The daemon must open new files while the process that mapped them is alive. */
		new_code = is_news(record->pid, task->mm->exec_vm);
	}

	bool delivered = deliver(slot, new_code);

	if (settings.trigger == TRIGGER_CLOCK)
		clock_tick_end(event->sample_period);
	if (delivered && settings.has_vector_tail_call &&
	    arch_has_live_vectors((uint64_t *)slot->data))
		bpf_tail_call(event, &sequel, 0);
	return 0;
}

static inline struct task_state *state_create(struct task_struct *task)
{
	struct task_state *state =
		bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state)
		count(COUNTER_TASKS_MISSED);
	return state;
}

static inline uint64_t user_sp(struct task_struct *task)
{
	uint64_t registers[PT_REGS_WORDS];

	user_registers_read(task, registers);
	return arch_sp(registers);
}

SEC("tp_btf/sched_process_fork")
int follow_fork(uint64_t *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	struct task_state *inherited = bpf_task_storage_get(&tasks, parent, NULL, 0), *state;

	if (settings.scope == SCOPE_PROCESSES || settings.scope == SCOPE_THREADS) {
		uint32_t reused_id = task_tid(child);

		bpf_map_delete_elem(&targets, &reused_id);
	}
	if (settings.scope == SCOPE_THREADS || !is_selected(parent, inherited) ||
	    !(state = state_create(child)))
		return 0;

	uint64_t parent_sp = user_sp(parent), registers[PT_REGS_WORDS];

	user_registers_read(child, registers);
	if (arch_sp(registers) != parent_sp) {
		state->thread_origin = arch_sp(registers);
		state->thread_origin_pc = arch_pc(registers);
	} else if (inherited) {
		*state = *inherited;
	}

	state->followed = settings.scope == SCOPE_COMMAND || settings.scope == SCOPE_PROCESSES;
	return 0;
}

SEC("raw_tp/sched_process_exec")
int follow_exec(void *unused)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	bool followed = state && (state->followed || state->follow_after_exec);

	if (!state && (!is_selected(task, NULL) || !(state = state_create(task))))
		return 0;
	*state = (struct task_state){ .followed = followed, .on_first_stack = true };

	struct inode *program = task->mm->exe_file->f_inode;

	/* The file may be deleted, or its mounts gone, long before the next regular wake-up. */
	if (is_news((uint64_t)BPF_CORE_READ(program, i_sb) ^ program->i_ino,
		    program->i_generation)) {
		uint64_t wake_up = 0;

		bpf_ringbuf_output(&samples, &wake_up, sizeof(wake_up), BPF_RB_FORCE_WAKEUP);
	}
	return 0;
}

/*
 * Notes where a thread leaves its stack for the alternate one. The signal frame holds the same,
 * but at no fixed place, and SS_AUTODISARM makes the kernel forget the alternate stack.
 */
SEC("raw_tp/signal_deliver")
int follow_signal(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct k_sigaction *action = (void *)arguments[2];

	if (!task->sas_ss_size || !(BPF_CORE_READ(action, sa.sa_flags) & SA_ONSTACK))
		return 0;

	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	uint64_t sp = user_sp(task), start = alternate_stack_start(task);

	if (sp - start <= task->sas_ss_size || !is_selected(task, state) ||
	    !(state = state_create(task)))
		return 0;
	state->alternates[1] = state->alternates[0];
	state->alternates[0] = (struct alternate_stack){ start, start + task->sas_ss_size, sp };
	return 0;
}

SEC("raw_tp/module_load")
int follow_module(void *unused)
{
	last_module_load = bpf_ktime_get_ns();
	return 0;
}

struct kernel_name kernel_name;

/*
 * Never attached: the daemon runs it for each address, which is far cheaper than kallsyms. For the
 * address 0 it picks some function of the kernel proper.
 */
SEC("raw_tp")
int name_kernel_address(uint64_t *arguments)
{
	static const char format[] = "%ps";
	struct task_struct *task = bpf_get_current_task_btf();

	kernel_name.address = arguments[0] ?: (uint64_t)BPF_CORE_READ(task, restart_block.fn);
	bpf_snprintf(kernel_name.text, sizeof(kernel_name.text), format, &kernel_name.address,
		     sizeof(kernel_name.address));
	return 0;
}

/* Never attached either. Whether a hidden word of the daemon's own reads as the value given. */
SEC("raw_tp")
int try_paging(uint64_t *arguments)
{
	struct slot *slot = slot_of_this_cpu();

	return slot && hidden_page_read(0, sizeof(uint64_t), arguments[0]) &&
	       *(uint64_t *)slot->data == arguments[1];
}
